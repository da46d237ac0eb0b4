/* Decides whether a collective runs in colld or in MPI. */
#include "client/mpi/offload/offload.h"

#include "client/mpi/base/error.h"
#include "client/mpi/offload/job.h"
#include "client/mpi/offload/operation.h"
#include "client/mpi/offload/submission.h"
#include "client/mpi/offload/traffic.h"
#include "client/mpi/offload/user_op.h"
#include "client/mpi/record/recording.h"

/* Uses only arguments that MPI requires to be the same on all ranks. The datatype of a reduction is one.
 * The datatype of a call that only moves data is not. */
struct decision offload_choose(const struct call *call, bool blocking)
{
    struct decision decision = {
        job.watches ? CHOICE_WATCHED : CHOICE_NEIGHBOURS, NULL, {COLLD_BYTE, COLLD_SUM, NULL, false}};
    if (job.watches || call->collective >= COLLECTIVE_COUNT)
        return decision;

    decision.communicator = communicator_find(call->comm, blocking);
    decision.choice = decision.communicator->choice;
    if (decision.choice == CHOICE_OFFLOADED && collectives[call->collective].reduces)
        decision.choice = arithmetic_find(call->sides[INPUT].type, call->op, &decision.arithmetic);
    return decision;
}

static bool is_external_reduction(enum offload_choice choice)
{
    return choice == CHOICE_USER_OP || choice == CHOICE_UNSUPPORTED;
}

/* Fails this call on the other ranks too. Otherwise they would hang, or match it with this rank's next
 * call. */
static int forfeit(struct communicator *communicator, int code)
{
    const bool outer = job_enter();
    backlog_drain(&communicator->backlog);
    colld_wait_for_room(communicator->group, -1);
    job_exit(outer);
    colld_forfeit(communicator->group);
    communicator->has_failed = true;
    return code;
}

void offload_forfeit(MPI_Comm comm)
{
    struct communicator *communicator = communicator_find(comm, false);
    if (communicator->choice != CHOICE_OFFLOADED)
        return;
    report_count(CHOICE_OFFLOADED);
    forfeit(communicator, MPI_SUCCESS);
}

static int run(struct communicator *communicator, const struct translation *translation)
{
    const bool outer = job_enter();
    backlog_drain(&communicator->backlog);
    const colld_status status = submission_run(translation, NULL);
    job_exit(outer);
    if (status == COLLD_OK)
        return MPI_SUCCESS;
    communicator->has_failed = true;
    return submission_error(translation->call, communicator, status, colld_last_error());
}

/* Runs a reduction that colld cannot compute, or only checks it and returns FALLS_THROUGH. */
__attribute__((noinline)) static int run_external(const struct call *call, const struct decision *decision)
{
    struct communicator *communicator = decision->communicator;
    const size_t bytes = user_op_bytes(call, communicator);
    const bool is_offloaded =
        decision->choice == CHOICE_USER_OP && user_op_is_offloaded(call, communicator, bytes);

    report_count(is_offloaded ? CHOICE_OFFLOADED : decision->choice);
    const bool outer = job_enter();
    backlog_drain(&communicator->backlog);
    int code;
    if (is_offloaded) {
        code = user_op_run(call, communicator, bytes);
    } else {
        const colld_status status = user_op_check(call, communicator, bytes, 0, NULL);
        code = submission_error(call, communicator, status, colld_last_error());
    }
    job_exit(outer);

    if (code != MPI_SUCCESS)
        communicator->has_failed = true;
    else if (!is_offloaded)
        return FALLS_THROUGH;
    return error_raise(call->comm, communicator_first_error(communicator, code));
}

static int fall_through(const struct call *call, enum offload_choice choice, enum call_form form)
{
    if (choice != CHOICE_SINGLE_RANK && !is_external_reduction(choice))
        recording_add(call, form);
    return FALLS_THROUGH;
}

/* Flattened, since a dozen calls among these files would cost more than what they do. */
__attribute__((flatten)) int offload(const struct call *call)
{
    const struct decision decision = offload_choose(call, true);
    if (is_external_reduction(decision.choice))
        return run_external(call, &decision);
    report_count(decision.choice);
    if (decision.choice != CHOICE_OFFLOADED)
        return fall_through(call, decision.choice, FORM_BLOCKING);

    struct translation translation;
    int code = translation_open(&translation, call, decision.communicator, decision.arithmetic);
    code =
        code == MPI_SUCCESS ? run(decision.communicator, &translation) : forfeit(decision.communicator, code);
    code = translation_close(&translation, code);
    return error_raise(call->comm, communicator_first_error(decision.communicator, code));
}

/* Gives the program the operation's request, or an error if `code` is one. Accepts NULL with an error. */
static int hand_over(const struct call *call, struct operation *operation, int code, MPI_Request *request)
{
    if (operation && code == MPI_SUCCESS) {
        *request = operation->handle;
        traffic_count_requests(1);
        return code;
    }
    operation_discard(operation);
    *request = MPI_REQUEST_NULL;
    return error_raise(call->comm, code);
}

static int post(struct operation *operation, struct arithmetic arithmetic)
{
    struct translation *translation = &operation->translation;
    int code = translation_open(translation, &operation->call, operation->communicator, arithmetic);
    if (code == MPI_SUCCESS)
        code = packed_hold_types(&translation->operands[OUTPUT].packed);
    code = code == MPI_SUCCESS ? operation_post(operation) : forfeit(operation->communicator, code);
    return code == MPI_SUCCESS ? code : translation_close(translation, code);
}

int offload_start(const struct call *call, const struct decision *decision, MPI_Request *request)
{
    struct operation *operation = operation_new(decision->communicator, call);
    const int code = operation ? post(operation, decision->arithmetic)
                               : forfeit(decision->communicator, error_out_of_memory());
    return hand_over(call, operation, code, request);
}

int offload_post(const struct call *call, MPI_Request *request)
{
    if (!request)
        return FALLS_THROUGH;
    const struct decision decision = offload_choose(call, false);
    report_count(decision.choice);
    return decision.choice == CHOICE_OFFLOADED ? offload_start(call, &decision, request)
                                               : fall_through(call, decision.choice, FORM_NON_BLOCKING);
}

/* MPI's call is posted before the ranks have agreed in colld, since the program may block in MPI next. After
 * a mismatch, MPI's call therefore stays pending, and would pair with another rank's next one. The ranks'
 * counts of such posts differ from then on, so colld fails those later calls too. */
int offload_follow(const struct call *call, int code, MPI_Request *request)
{
    if (code == MPI_SUCCESS)
        traffic_count_requests(1);
    const struct decision decision = offload_choose(call, false);
    if (!is_external_reduction(decision.choice))
        return code;
    if (code != MPI_SUCCESS)
        return forfeit(decision.communicator, code);

    const uint64_t sequence = ++decision.communicator->mpi_posts;
    struct operation *operation = operation_new(decision.communicator, call);
    if (!operation)
        return hand_over(call, NULL, forfeit(decision.communicator, error_out_of_memory()), request);
    operation->external = *request;
    operation->external_bytes = user_op_bytes(call, decision.communicator);
    operation->sequence = sequence;
    return hand_over(call, operation, operation_post(operation), request);
}
