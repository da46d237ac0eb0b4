/* colld's errors reach the communicator's handler, with an error class and colld's message. */
#include "completion.h"

static struct {
    int count, code;
    MPI_Comm comm;
} handled;

static void note_error(MPI_Comm *comm, int *code, ...)
{
    handled.count++;
    handled.comm = *comm;
    handled.code = *code;
}

/* The world keeps its fatal handler, so an error that is raised there ends the job. */
static MPI_Comm watched_copy(void)
{
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_create_errhandler(note_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    return comm;
}

static void check_code(int code, int class, const char *words)
{
    char message[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(code, message, &length);
    snprintf(context, sizeof(context), "class %d, \"%s\"", class_of(code), message);
    CHECK(class_of(code) == class);
    CHECK(strstr(message, words) && length == (int)strlen(message));
}

static void check_handled_once(MPI_Comm comm)
{
    CHECK(handled.count == 1 && handled.comm == comm);
    handled.count = 0;
}

static void check_refused(MPI_Comm comm, int code, int class, const char *words)
{
    count_outcome(OFFLOADED);
    check_code(code, class, words);
    check_code(handled.code, class, words);
    check_handled_once(comm);
}

void mismatches(void)
{
    const bool odd = world_rank == 1;
    const int src[8] = {1, 2, 3, 4, 5, 6, 7, 8}, zeros[8] = {0};
    int dst[8] = {0}, code;
    MPI_Comm comm = watched_copy();

    code = MPI_Allreduce(src, dst, odd ? 3 : 4, MPI_INT, MPI_SUM, comm);
    check_refused(comm, code, MPI_ERR_NOT_SAME, "passed 3 int32, where rank 0 passed 4");
    code = MPI_Allreduce(src, dst, 4, odd ? MPI_FLOAT : MPI_INT, MPI_SUM, comm);
    check_refused(comm, code, MPI_ERR_NOT_SAME, "float32");
    code = MPI_Allreduce(src, dst, 4, MPI_INT, odd ? MPI_MAX : MPI_SUM, comm);
    check_refused(comm, code, MPI_ERR_NOT_SAME, "MAX");
    code = MPI_Reduce(src, dst, 4, MPI_INT, MPI_SUM, world_rank, comm);
    check_refused(comm, code, MPI_ERR_NOT_SAME, "root");
    code = odd ? MPI_Barrier(comm) : MPI_Bcast(dst, 4, MPI_INT, 1, comm);
    check_refused(comm, code, MPI_ERR_NOT_SAME, "barrier");
    code = MPI_Allgather(src, 1 + odd, MPI_INT, dst, 1 + odd, MPI_INT, comm);
    check_refused(comm, code, MPI_ERR_NOT_SAME, "allgather #6 in group");
    CHECK(memcmp(dst, zeros, sizeof(dst)) == 0);

    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    count_outcome(OFFLOADED);
    check_code(MPI_Allreduce(src, dst, 1 + odd, MPI_INT, MPI_SUM, comm), MPI_ERR_NOT_SAME, "rank 1 (pid ");
    check_both_forms(comm, OFFLOADED);
    CHECK(handled.count == 0);
    MPI_Comm_free(&comm);
}

static void check_blamed(MPI_Comm comm, int code, int class)
{
    if (world_rank == 1)
        check_refused(comm, code, class, "");
    else
        check_refused(comm, code, MPI_ERR_NOT_SAME, "rank 1 (pid ");
}

void bad_arguments(void)
{
    const bool bad = world_rank == 1;
    int src[2] = {0}, dst[2 * RANKS_MAX] = {0};
    MPI_Comm comm = watched_copy();

    check_blamed(comm, MPI_Allreduce(src, dst, bad ? -1 : 1, MPI_INT, MPI_SUM, comm), MPI_ERR_COUNT);
    check_blamed(comm, MPI_Bcast(dst, bad ? -1 : 1, MPI_INT, 1, comm), MPI_ERR_COUNT);
    check_blamed(comm, MPI_Bcast(dst, 1, bad ? MPI_DATATYPE_NULL : MPI_INT, 1, comm), MPI_ERR_TYPE);
    check_blamed(comm, MPI_Bcast(dst, 1, MPI_INT, bad ? world_size : 1, comm), MPI_ERR_ROOT);
    check_blamed(comm, MPI_Allreduce(src, bad ? NULL : dst, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER);
    check_blamed(comm, MPI_Allgather(src, bad ? 2 : 1, MPI_INT, dst, 1, MPI_INT, comm), MPI_ERR_TRUNCATE);
    check_both_forms(comm, OFFLOADED);
    MPI_Comm_free(&comm);
}

static void check_late_error(MPI_Comm comm, enum wait_method method)
{
    int src[2] = {0}, dst[2];
    MPI_Request requests[] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    struct completed done;
    OFFLOAD(MPI_Iallreduce(src, dst, world_rank == 1 ? 1 : 2, MPI_INT, MPI_SUM, comm, &requests[1]));
    CHECK(handled.count == 0);
    do
        done = complete(method, 2, requests, 1, true);
    while (done.code == MPI_SUCCESS && done.count == 0);

    const bool all = method == WAITALL || method == TESTALL;
    snprintf(context, sizeof(context), "method %d", method);
    CHECK(done.count == 1 + all && done.indices[all] == 1 && requests[1] == MPI_REQUEST_NULL);
    CHECK(method < WAITALL || class_of(done.code) == MPI_ERR_IN_STATUS);
    CHECK(!all || done.statuses[0].MPI_ERROR == MPI_SUCCESS);
    check_code(method < WAITALL ? done.code : done.statuses[all].MPI_ERROR, MPI_ERR_NOT_SAME,
               "passed 1 int32");
    check_handled_once(comm);
}

void late_errors(void)
{
    MPI_Comm comm = watched_copy();
    for (enum wait_method method = WAIT; method < WAIT_METHODS; method++)
        if (method != GET_STATUS)
            check_late_error(comm, method);

    /* A valid call on MPI_COMM_WORLD, in the same array. */
    int number = 0;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    OFFLOAD(MPI_Ibarrier(MPI_COMM_WORLD, &requests[0]));
    OFFLOAD(MPI_Ibcast(&number, 1, MPI_INT, world_rank, comm, &requests[1]));
    CHECK(class_of(MPI_Waitall(2, requests, statuses)) == MPI_ERR_IN_STATUS);
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS || statuses[0].MPI_ERROR == MPI_ERR_PENDING);
    check_code(statuses[1].MPI_ERROR, MPI_ERR_NOT_SAME, "root");
    check_handled_once(comm);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    check_both_forms(comm, OFFLOADED);
    MPI_Comm_free(&comm);
}

/* Rank 0 has returned from its bcast before the others make theirs. */
static void bcast_too_much(MPI_Comm comm, const char *file)
{
    int numbers[2] = {0};
    if (world_rank == 0) {
        OFFLOAD(MPI_Bcast(numbers, 2, MPI_INT, 0, comm));
        announce(file);
    } else {
        await(file);
        check_refused(comm, MPI_Bcast(numbers, 1, MPI_INT, 0, comm), MPI_ERR_NOT_SAME, "bcast #");
    }
}

static void check_root_is_told(MPI_Comm comm, int code, const char *words)
{
    CHECK(world_rank == 0 || code == MPI_SUCCESS);
    if (world_rank == 0) {
        check_code(code, MPI_ERR_NOT_SAME, words);
        check_handled_once(comm);
    }
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    CHECK(*type == MPI_INT);
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

/* The call that brings the error still does all its work, here unpacking. One that MPI runs brings none. */
static void check_later_calls_work(MPI_Comm comm)
{
    int sums[4096] = {1}, strided[3] = {world_rank, 0, world_rank};
    MPI_Datatype type;
    MPI_Op op;

    MPI_Op_create(add, true, &op);
    EXPECT(USER_OP, MPI_Allreduce(MPI_IN_PLACE, sums, LENGTH(sums), MPI_INT, op, comm));
    CHECK(sums[0] == world_size);
    MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    check_root_is_told(comm, MPI_Bcast(strided, 1, type, 1, comm), "earlier bcast #1 in");
    CHECK(strided[0] == 1 && strided[2] == 1);
    MPI_Type_free(&type);
    MPI_Op_free(&op);
}

void deferred_errors(void)
{
    MPI_Comm comm = watched_copy(), freed = comm;
    MPI_Request request;

    bcast_too_much(comm, "first");
    check_later_calls_work(comm);
    bcast_too_much(comm, "again");
    OFFLOAD(MPI_Ibarrier(comm, &request));
    check_root_is_told(comm, MPI_Wait(&request, MPI_STATUS_IGNORE), "bcast #4 in");
    bcast_too_much(comm, "second");
    check_root_is_told(freed, MPI_Comm_free(&comm), "bcast #6 in");
    CHECK(comm == MPI_COMM_NULL);

    comm = watched_copy();
    bcast_too_much(comm, "third");
    const int code = MPI_Finalize();
    CHECK((code != MPI_SUCCESS) == (world_rank == 0) && handled.count == (world_rank == 0));
    exit(0);
}

void call_on_a_freed_communicator(void)
{
    MPI_Comm comm = watched_copy();
    if (world_rank == 0)
        check_refused(comm, MPI_Barrier(comm), MPI_ERR_OTHER, "has left the group");
    MPI_Comm_free(&comm);

    comm = watched_copy();
    check_both_forms(comm, OFFLOADED);
}

/* More than the 8,192 codes that MPICH lets a program add. */
void many_errors(void)
{
    MPI_Comm comm = watched_copy();
    for (int call = 1; call <= 8300; call++) {
        char words[32];
        snprintf(words, sizeof(words), "bcast #%d in", call);
        check_refused(comm, MPI_Bcast(&(int){0}, 1, MPI_INT, !world_rank, comm), MPI_ERR_NOT_SAME, words);
    }
    MPI_Comm_free(&comm);
}

void fatal_mismatch(void)
{
    float numbers[1024] = {0};
    MPI_Allreduce(MPI_IN_PLACE, numbers, world_rank == 1 ? 1000 : 1024, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    announce("survived");
}
