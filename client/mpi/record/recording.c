/* Records the collectives that MPI runs. */
#include "client/mpi/record/recording.h"

#include "client/mpi/base/activity.h"
#include "client/mpi/base/arithmetic.h"

/* The communicator of the collective that this thread is in. */
static _Thread_local struct recorded_comm *inside;

/* Returns a side whose count and type MPI reads on this rank. Both sides have blocks of the same size. */
static const struct message *significant_side(const struct call *call, const struct recorded_comm *comm)
{
    const bool is_root = (uint32_t)call->root == comm->rank;
    const struct role *roles = collectives[call->collective].sides;

    if (roles[INPUT].who == WHO_ROOT)
        return &call->sides[is_root ? INPUT : OUTPUT];
    return &call->sides[roles[OUTPUT].who == WHO_ROOT && !is_root ? INPUT : OUTPUT];
}

static uint64_t bytes_of(const struct message *message)
{
    return message->count > 0 ? (uint64_t)message->count * (uint64_t)datatype_size(message->type) : 0;
}

/* Returns the bytes in one block. */
static uint64_t describe_reduction(const struct call *call, struct signature *signature)
{
    const struct message *input = &call->sides[INPUT];
    struct arithmetic arithmetic;

    if (arithmetic_find(input->type, call->op, &arithmetic) != CHOICE_OFFLOADED) {
        signature->op = OP_CUSTOM;
        return signature->count = bytes_of(input);
    }
    signature->type = (uint8_t)arithmetic.type;
    signature->op = (uint8_t)arithmetic.op;
    signature->count =
        arithmetic.is_derived ? bytes_of(input) / (uint64_t)arithmetic.element->size : (uint64_t)input->count;
    return signature->count * (uint64_t)arithmetic.element->size;
}

/* The signature has only what MPI requires to be the same on all ranks. Returns the bytes in the larger
 * buffer, or 0 if its blocks vary. */
static uint64_t describe(const struct call *call, const struct recorded_comm *comm,
                         struct signature *signature)
{
    if (call->collective >= COLLECTIVE_COUNT || comm->is_inter || !collective_has_data(call->collective))
        return 0;

    const struct collective_info *info = &collectives[call->collective];
    uint64_t block = 0;
    signature->root = call->root;
    if (info->reduces)
        block = describe_reduction(call, signature);
    else if (!info->varied)
        block = signature->count = bytes_of(significant_side(call, comm));
    return block * signature_most_blocks(signature, comm->size);
}

static void enter(struct recorded_comm *comm, unsigned function, int64_t now)
{
    struct recorded_thread *thread = activity_thread();

    atomic_store_explicit(&thread->since, now, memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    thread->is_collective = true;
    thread->handle = comm->handle;
    atomic_store_explicit(&thread->function, function, memory_order_release);
    inside = comm;
}

static struct recorded_comm *add(MPI_Comm handle, const struct call *call, unsigned function,
                                 enum call_form form)
{
    const bool blocks = form != FORM_NON_BLOCKING;
    struct recorded_comm *comm = comms_find(handle);
    struct signature signature = {.collective = (uint8_t)function, .fault = (uint8_t)form};
    if (!comm) {
        if (blocks)
            activity_enter(function, MPI_COMM_NULL, NO_PEER, NO_PEER);
        return NULL;
    }

    const uint64_t bytes = call ? describe(call, comm, &signature) : 0;
    const int64_t now = comm_add_call(comm, &signature, bytes);
    if (blocks)
        enter(comm, function, now);
    return comm;
}

void recording_add(const struct call *call, enum call_form form)
{
    add(call->comm, call, call->collective, form);
}

struct recorded_comm *recording_add_function(enum mpi_function function, MPI_Comm comm, bool blocks)
{
    return add(comm, NULL, function, blocks ? FORM_BLOCKING : FORM_NON_BLOCKING);
}

/* The coarse clock ticks in a short call only now and then, so the sum is right on average. */
void recording_leave(void)
{
    struct recorded_comm *comm = TAKE(inside);
    if (comm) {
        const int64_t elapsed =
            clock_coarse() - atomic_load_explicit(&activity_own->since, memory_order_relaxed);
        if (elapsed)
            comm->time_inside += (uint64_t)elapsed;
    }
    activity_leave();
}
