/* A rank that waits in colld keeps polling MPI while another rank could need it to, and otherwise sleeps. */
#include "behaviours.h"

#include <sys/resource.h>
#include <unistd.h>

#define TAG 5
#define WAIT_MS 400

static long count_sleeps(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/* Rank 0 waits in a barrier. One that sleeps does so about once a millisecond. */
static void check_wait(const char *name, bool should_sleep)
{
    OFFLOAD(MPI_Barrier(MPI_COMM_WORLD));
    if (world_rank == 1)
        usleep(WAIT_MS * 1000);
    const long before = count_sleeps();
    OFFLOAD(MPI_Barrier(MPI_COMM_WORLD));
    const long sleeps = count_sleeps() - before;
    snprintf(context, sizeof(context), "%s: %ld sleeps", name, sleeps);
    CHECK(world_rank != 0 || (sleeps > WAIT_MS / 40) == should_sleep);
}

static int post_or_start(int method, int *number, MPI_Request *request)
{
    if (method == 0)
        return MPI_Irecv(number, 1, MPI_INT, 1, TAG, MPI_COMM_WORLD, request);
    if (method == 1)
        return MPI_Issend(number, 1, MPI_INT, 1, TAG, MPI_COMM_WORLD, request);
    return MPI_Recv_init(number, 1, MPI_INT, 1, TAG, MPI_COMM_WORLD, request) ?: MPI_Start(request);
}

static void check_with_request(int method)
{
    int number = 0;
    MPI_Request request = MPI_REQUEST_NULL;

    CHECK(world_rank != 0 || post_or_start(method, &number, &request) == MPI_SUCCESS);
    check_wait("with a request", false);
    if (world_rank == 1 && method == 1)
        MPI_Recv(&number, 1, MPI_INT, 0, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else if (world_rank == 1)
        MPI_Send(&number, 1, MPI_INT, 0, TAG, MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (request != MPI_REQUEST_NULL)
        MPI_Request_free(&request);
}

static void check_with_window(void)
{
    long *counter, fetched = -1;
    MPI_Win window;

    MPI_Win_allocate(sizeof(*counter), sizeof(*counter), MPI_INFO_NULL, MPI_COMM_WORLD, &counter, &window);
    *counter = 0;
    check_wait("with a window", false);
    for (int i = 0; world_rank == 1 && i < 100; i++) {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
        MPI_Fetch_and_op(&(long){1}, &fetched, MPI_LONG, 0, 0, MPI_SUM, window);
        MPI_Win_unlock(0, window);
        CHECK(fetched == i);
    }
    OFFLOAD(MPI_Barrier(MPI_COMM_WORLD));
    MPI_Win_free(&window);
}

void polling(void)
{
    check_wait("at first", true);
    check_with_window();
    check_with_request(0);
    check_with_request(1);
    check_both_forms(MPI_COMM_WORLD, OFFLOADED);
    MPI_Request freed;
    MPI_Isend(NULL, 0, MPI_INT, MPI_PROC_NULL, TAG, MPI_COMM_WORLD, &freed);
    MPI_Request_free(&freed);
    check_wait("after all that has ended", true);
    check_with_request(2);
}
