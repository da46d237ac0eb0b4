/* Persistent collectives. collectives.c has random ones of every kind. */
#include "completion.h"

#define REQUESTS 3
#define MANY 140
#define GROUPS_MAX 128

static void start(enum outcome outcome, MPI_Request *request)
{
    EXPECT(outcome, MPI_Start(request));
}

static void add_up(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++)
        ((int *)right)[i] += ((int *)left)[i];
}

/* Calls the function until it has completed every request once. */
static void complete_all(enum wait_method method, MPI_Request *requests)
{
    bool is_done[REQUESTS] = {false};

    for (int left = REQUESTS, chosen = 0; left;) {
        while (is_done[chosen])
            chosen++;
        const struct completed completed = complete(method, REQUESTS, requests, chosen, true);
        CHECK(completed.code == MPI_SUCCESS && completed.count != MPI_UNDEFINED);
        for (int i = 0; i < completed.count; i++, left--) {
            CHECK(!is_done[completed.indices[i]]);
            is_done[completed.indices[i]] = true;
        }
    }
}

/* Two collectives and a persistent receive, which each rank starts in an order of its own. */
void persistent_completions(void)
{
    int number = 0, sum, copy, message, index;
    MPI_Request requests[REQUESTS], originals[REQUESTS];
    MPI_Status statuses[REQUESTS];

    PERSISTENT(Allreduce)(&number, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
    PERSISTENT(Bcast)(&copy, 1, MPI_INT, 1, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Recv_init(&message, 1, MPI_INT, world_rank, 0, MPI_COMM_WORLD, &requests[2]);
    memcpy(originals, requests, sizeof(requests));

    for (enum wait_method method = 0; method < WAIT_METHODS; method++) {
        snprintf(context, sizeof(context), "method %d", method);
        CHECK(MPI_Waitany(REQUESTS, requests, &index, statuses) == MPI_SUCCESS && index == MPI_UNDEFINED);
        number = (int)method + 1;
        copy = world_rank == 1 ? number : -1;
        if (world_rank == 0) {
            OFFLOAD(MPI_Startall(REQUESTS, requests));
            count_outcome(OFFLOADED);
        } else {
            MPI_Start(&requests[2]);
            start(OFFLOADED, &requests[1]);
            start(OFFLOADED, &requests[0]);
        }
        MPI_Send(&number, 1, MPI_INT, world_rank, 0, MPI_COMM_WORLD);
        complete_all(method, requests);
        CHECK(sum == number * world_size && copy == number && message == number);
        CHECK(MPI_Waitall(REQUESTS, requests, statuses) == MPI_SUCCESS);
        CHECK(memcmp(requests, originals, sizeof(requests)) == 0);
    }
    for (int i = 0; i < REQUESTS; i++)
        CHECK(MPI_Request_free(&requests[i]) == MPI_SUCCESS && requests[i] == MPI_REQUEST_NULL);
}

/* Those that MPI runs are counted too. */
void persistent_in_mpi(void)
{
    static MPI_Request many[MANY];
    const int one = 1;
    int sums[2];
    MPI_Request requests[2];
    MPI_Op op;

    MPI_Op_create(add_up, true, &op);
    PERSISTENT(Allreduce)(&one, &sums[0], 1, MPI_INT, op, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
    PERSISTENT(Allreduce)(&one, &sums[1], 1, MPI_INT, MPI_SUM, MPI_COMM_SELF, MPI_INFO_NULL, &requests[1]);
    for (int i = 0; i < 2; i++) {
        start(i ? SHORT_CUT : USER_OP, &requests[i]);
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        MPI_Request_free(&requests[i]);
    }
    CHECK(sums[0] == world_size && sums[1] == 1);
    MPI_Op_free(&op);

    for (int i = 0; i < MANY; i++)
        PERSISTENT(Barrier)(MPI_COMM_WORLD, MPI_INFO_NULL, &many[i]);
    for (int i = 0; i < MANY; i++) {
        start(i < GROUPS_MAX ? OFFLOADED : NO_GROUP, &many[i]);
        CHECK(MPI_Wait(&many[i], MPI_STATUS_IGNORE) == MPI_SUCCESS &&
              MPI_Request_free(&many[i]) == MPI_SUCCESS);
    }
}

/* The request is usable after each error. */
void persistent_mismatch(void)
{
    int numbers[2] = {0};
    MPI_Request request;
    MPI_Comm comm;

    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    PERSISTENT(Bcast)(numbers, 1 + (world_rank == 1), MPI_INT, 0, comm, MPI_INFO_NULL, &request);
    for (int round = 0; round < 2; round++) {
        start(OFFLOADED, &request);
        CHECK(class_of(MPI_Start(&request)) == MPI_ERR_REQUEST);
        CHECK(class_of(MPI_Wait(&request, MPI_STATUS_IGNORE)) == MPI_ERR_NOT_SAME &&
              request != MPI_REQUEST_NULL);
    }
    MPI_Request_free(&request);
    MPI_Comm_free(&comm);
}
