/* Offloaded requests among MPI's own, and MPI's progress while a rank waits for colld. */
#include "completion.h"

enum role {
    NOTHING,
    SMALL,
    RECEIVE,
    INACTIVE,
    STRIDED,
    SEND,
    STARTED,
    BARRIER,
    ROLES
};

#define TAG 11
#define STARTED_TAG 12
#define STRIDED_COUNT 20000

/* The request of role r is at (r + shift) % ROLES. */
struct batch {
    int shift;
    MPI_Request requests[ROLES];
    bool pending[ROLES];
    int sum, received, started, strided[2 * STRIDED_COUNT];
};

static int previous_rank(void)
{
    return (world_rank + world_size - 1) % world_size;
}

static MPI_Request *request_of(struct batch *batch, enum role role)
{
    return &batch->requests[(role + batch->shift) % ROLES];
}

static enum role role_at(const struct batch *batch, int index)
{
    return (index + ROLES - batch->shift) % ROLES;
}

static void post(struct batch *batch, MPI_Datatype strided)
{
    const MPI_Comm world = MPI_COMM_WORLD;
    const int next = (world_rank + 1) % world_size, previous = previous_rank();
    batch->sum = world_rank + 1;
    batch->received = batch->started = -1;
    for (int i = 0; i < LENGTH(batch->strided); i++)
        batch->strided[i] = world_rank == 0 ? i : -1;
    for (enum role role = NOTHING; role < ROLES; role++)
        batch->pending[role] = role != NOTHING && role != INACTIVE;

    *request_of(batch, NOTHING) = MPI_REQUEST_NULL;
    MPI_Recv_init(NULL, 0, MPI_INT, previous, 0, world, request_of(batch, INACTIVE));
    MPI_Recv_init(&batch->started, 1, MPI_INT, previous, STARTED_TAG, world, request_of(batch, STARTED));
    MPI_Start(request_of(batch, STARTED));
    MPI_Irecv(&batch->received, 1, MPI_INT, MPI_ANY_SOURCE, TAG, world, request_of(batch, RECEIVE));
    OFFLOAD(MPI_Iallreduce(MPI_IN_PLACE, &batch->sum, 1, MPI_INT, MPI_SUM, world, request_of(batch, SMALL)));
    OFFLOAD(MPI_Ibcast(batch->strided, 1, strided, 0, world, request_of(batch, STRIDED)));
    OFFLOAD(MPI_Ibarrier(world, request_of(batch, BARRIER)));
    MPI_Isend(&world_rank, 1, MPI_INT, next, TAG, world, request_of(batch, SEND));
    MPI_Send(&world_rank, 1, MPI_INT, next, STARTED_TAG, world);
}

static void check_result(const struct batch *batch, enum role role, const MPI_Status *status)
{
    if (role == SMALL)
        CHECK(batch->sum == world_size * (world_size + 1) / 2);
    if (role == STRIDED)
        for (int i = 0; i < LENGTH(batch->strided); i++)
            CHECK(batch->strided[i] == (world_rank == 0 || i % 2 == 0 ? i : -1));
    if (role == RECEIVE || role == STARTED) {
        CHECK((role == RECEIVE ? batch->received : batch->started) == previous_rank());
        CHECK(!status || status->MPI_SOURCE == previous_rank());
        CHECK(!status || status->MPI_TAG == (role == RECEIVE ? TAG : STARTED_TAG));
    }
    if (status && role != NOTHING && role != INACTIVE && role != SEND) {
        int cancelled;
        CHECK(MPI_Test_cancelled(status, &cancelled) == MPI_SUCCESS && !cancelled);
    }
}

static int first_pending(const struct batch *batch)
{
    int index = 0;
    while (index < ROLES && !batch->pending[role_at(batch, index)])
        index++;
    return index;
}

static void drain(struct batch *batch, enum wait_method method, bool with_statuses)
{
    for (int first; (first = first_pending(batch)) < ROLES;) {
        const struct completed done = complete(method, ROLES, batch->requests, first, with_statuses);
        CHECK(done.code == MPI_SUCCESS && done.count >= (method == WAITSOME));
        for (int i = 0; i < done.count; i++) {
            const enum role role = role_at(batch, done.indices[i]);
            CHECK(batch->pending[role] || method == WAITALL || method == TESTALL);
            batch->pending[role] = false;
            check_result(batch, role, with_statuses ? &done.statuses[i] : NULL);
            if (method == GET_STATUS) {
                CHECK(*request_of(batch, role) != MPI_REQUEST_NULL);
                MPI_Wait(request_of(batch, role), MPI_STATUS_IGNORE);
            }
        }
        for (enum role role = NOTHING; role < ROLES; role++) {
            const bool lives = batch->pending[role] || role == INACTIVE || role == STARTED;
            CHECK((*request_of(batch, role) != MPI_REQUEST_NULL) == lives);
        }
    }
    if (method == WAITANY || method == TESTANY || method == WAITSOME || method == TESTSOME)
        CHECK(complete(method, ROLES, batch->requests, 0, with_statuses).count == MPI_UNDEFINED);
    MPI_Request_free(request_of(batch, INACTIVE));
    MPI_Request_free(request_of(batch, STARTED));
}

/* Rank 1 joins the barrier only after rank 0 has seen its message, so the message must complete alone. */
static void check_message_overtakes(enum wait_method method)
{
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    if (world_rank == 1) {
        MPI_Send(NULL, 0, MPI_INT, 0, TAG, MPI_COMM_WORLD);
        MPI_Recv(NULL, 0, MPI_INT, 0, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    OFFLOAD(MPI_Ibarrier(MPI_COMM_WORLD, &requests[0]));
    if (world_rank == 0) {
        struct completed done;
        MPI_Irecv(NULL, 0, MPI_INT, 1, TAG, MPI_COMM_WORLD, &requests[1]);
        do {
            CHECK(complete(TESTALL, 2, requests, 0, true).count == 0 && requests[1] != MPI_REQUEST_NULL);
            done = complete(method, 2, requests, 1, true);
        } while (done.count == 0);
        CHECK(done.count == 1 && done.indices[0] == 1);
        CHECK(complete(TESTANY, 2, requests, 0, true).count == 0);
        CHECK(complete(TESTSOME, 2, requests, 0, true).count == 0);
        CHECK(complete(GET_STATUS, 2, requests, 0, true).count == 0);
        MPI_Send(NULL, 0, MPI_INT, 1, TAG, MPI_COMM_WORLD);
    }
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}

void completions(void)
{
    static struct batch batch;
    MPI_Datatype strided;
    MPI_Type_vector(STRIDED_COUNT, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);

    for (enum wait_method method = WAIT; method < WAIT_METHODS; method++) {
        for (batch.shift = 0; batch.shift < ROLES; batch.shift++) {
            snprintf(context, sizeof(context), "method %d, shift %d", method, batch.shift);
            post(&batch, strided);
            drain(&batch, method, batch.shift % 3);
        }
        if (method != GET_STATUS && method != WAITALL && method != TESTALL)
            check_message_overtakes(method);
    }
    MPI_Type_free(&strided);
}

void many_requests(void)
{
    static MPI_Request requests[1000];
    static MPI_Status statuses[LENGTH(requests)];
    static int sums[LENGTH(requests)];
    for (int i = 0; i < LENGTH(requests); i++) {
        sums[i] = i;
        OFFLOAD(MPI_Iallreduce(MPI_IN_PLACE, &sums[i], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &requests[i]));
    }
    CHECK(MPI_Waitall(LENGTH(requests), requests, statuses) == MPI_SUCCESS);
    for (int i = 0; i < LENGTH(requests); i++)
        CHECK(sums[i] == i * world_size && requests[i] == MPI_REQUEST_NULL);
}

/* Rank 0 posts them all before any other rank posts one, and then blocks in MPI until those have finished. */
void queued_requests(void)
{
    enum {
        CALLS = 1500,
        BAD = 1402
    };
    static MPI_Request requests[CALLS];
    static MPI_Status statuses[CALLS];
    static int values[CALLS][2 * RANKS_MAX], counts[CALLS][RANKS_MAX];
    const int offsets[RANKS_MAX] = {0, 2, 4, 6};
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);

    if (world_rank > 0)
        await("posted");
    for (int i = 0; i < CALLS; i++) {
        for (int rank = 0; rank < world_size; rank++)
            counts[i][rank] = 1 + i / 2 % 2;
        values[i][0] = values[i][offsets[world_rank]] = values[i][offsets[world_rank] + 1] = i;
        if (i == BAD)
            OFFLOAD(MPI_Ibcast(values[i], 1, MPI_INT, world_rank == 0 ? 99 : 0, comm, &requests[i]));
        else if (i % 2)
            OFFLOAD(MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_INT, values[i], counts[i], offsets, MPI_INT, comm,
                                    &requests[i]));
        else
            OFFLOAD(MPI_Iallreduce(MPI_IN_PLACE, values[i], 1, MPI_INT, MPI_SUM, comm, &requests[i]));
    }
    if (world_rank == 0) {
        announce("posted");
        MPI_Recv(NULL, 0, MPI_INT, 1, TAG, comm, MPI_STATUS_IGNORE);
    }

    CHECK(class_of(MPI_Wait(&requests[BAD], statuses)) ==
          (world_rank == 0 ? MPI_ERR_ROOT : MPI_ERR_NOT_SAME));
    CHECK(MPI_Waitall(CALLS, requests, statuses) == MPI_SUCCESS);
    if (world_rank == 1)
        MPI_Send(NULL, 0, MPI_INT, 0, TAG, comm);
    for (int i = 0; i < CALLS; i++) {
        const int *other = &values[i][offsets[world_rank == 1 ? 0 : 1]];
        CHECK(i % 2 ? other[0] == i && other[1] == (counts[i][0] == 2 ? i : 0)
                    : i == BAD || values[i][0] == i * world_size);
    }

    /* A blocking call keeps its place behind those that wait. */
    for (int i = 0; i < CALLS; i++)
        OFFLOAD(MPI_Ibarrier(comm, &requests[i]));
    check_both_forms(comm, OFFLOADED);
    MPI_Comm_free(&comm);
    CHECK(MPI_Waitall(CALLS, requests, statuses) == MPI_SUCCESS);
}

/* Rank 1's send ends only if rank 0 keeps MPI moving while it is in `meet`. */
static void send_across(void (*meet)(enum wait_method), enum wait_method method)
{
    static char message[1 << 20];
    char name[32];
    MPI_Request request = MPI_REQUEST_NULL;
    snprintf(name, sizeof(name), "receiving%d", method);
    memset(message, world_rank == 1, sizeof(message));

    if (world_rank == 0) {
        MPI_Irecv(message, sizeof(message), MPI_CHAR, 1, TAG, MPI_COMM_WORLD, &request);
        announce(name);
    } else if (world_rank == 1) {
        await(name);
        MPI_Send(message, sizeof(message), MPI_CHAR, 0, TAG, MPI_COMM_WORLD);
    }
    meet(method);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(world_rank > 1 || !memchr(message, 0, sizeof(message)));
}

static void barrier(enum wait_method method)
{
    (void)method;
    OFFLOAD(MPI_Barrier(MPI_COMM_WORLD));
}

static void nonblocking_barrier(enum wait_method method)
{
    MPI_Request request;
    OFFLOAD(MPI_Ibarrier(MPI_COMM_WORLD, &request));
    while (complete(method, 1, &request, 0, true).count == 0)
        continue;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

void starved_send(void)
{
    send_across(barrier, WAIT);
}

void starved_wait(void)
{
    for (enum wait_method method = WAIT; method < WAIT_METHODS; method++)
        send_across(nonblocking_barrier, method);
}
