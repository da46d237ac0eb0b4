/* Erroneous programs that MPI lets pass, for watch mode. ODD in the environment is the rank that errs. */
#include <pthread.h>
#include <unistd.h>

#include "behaviours.h"

static bool is_odd(void)
{
    return world_rank == strtol(getenv("ODD") ?: "1", NULL, 10);
}

static void reduce(MPI_Comm comm, int count, MPI_Op op)
{
    MPI_Allreduce(MPI_IN_PLACE, (int[3]){0}, count, MPI_INT, op, comm);
}

/* The job ends at once. */
void wrong_op(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
    reduce(MPI_COMM_WORLD, 1, is_odd() ? MPI_MAX : MPI_SUM);
}

void wrong_op_and_stay(void)
{
    MPI_Comm reversed;
    MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank, &reversed);
    MPI_Comm_set_name(reversed, "reversed");
    announce("ready");
    await("mismatch");
    for (int step = 0; step < 100; step++) {
        reduce(reversed, 1, is_odd() ? MPI_MAX : MPI_SUM);
        MPI_Barrier(reversed);
    }
    await("go");
    MPI_Comm_free(&reversed);
}

/* One call in the middle of many that alternate, so that the latest calls of a node no longer show it. */
void wrong_op_in_a_crowd(void)
{
    for (int call = 1; call <= 6000; call++)
        reduce(MPI_COMM_WORLD, 1 + call % 3, call == 3001 && is_odd() ? MPI_MAX : MPI_SUM);
}

void wrong_collective(void)
{
    if (is_odd())
        MPI_Bcast(&(int){0}, 1, MPI_INT, 0, MPI_COMM_WORLD);
    else
        MPI_Barrier(MPI_COMM_WORLD);
}

void wrong_form(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (is_odd())
        MPI_Ibarrier(MPI_COMM_WORLD, &request);
    else
        MPI_Barrier(MPI_COMM_WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Only the call's own communicator returns errors. An error on MPI_COMM_WORLD would end the job. */
void wrong_type(void)
{
    MPI_Comm copy;
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
    CHECK(MPI_Bcast(&(int){0}, 1, (MPI_Datatype)0, 0, copy) != MPI_SUCCESS);
    MPI_Comm_free(&copy);
}

static void *call_mpi(void *blocks)
{
    if (blocks)
        MPI_Recv(NULL, 0, MPI_INT, !world_rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else
        MPI_Barrier(MPI_COMM_WORLD);
    return NULL;
}

/* The last of many short threads receives from the other rank, which does the same. */
void deadlock_in_a_late_thread(void)
{
    for (int left = 100; left >= 0; left--) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, call_mpi, left ? NULL : &left) == 0);
        pthread_join(thread, NULL);
    }
}

/* It is correct. */
void sums_until_told(void)
{
    for (int stops = false; !stops;) {
        announce("ready");
        stops = access("go", F_OK) == 0;
        MPI_Allreduce(MPI_IN_PLACE, &stops, 1, MPI_INT, MPI_LOR, MPI_COMM_WORLD);
        MPI_Comm copy;
        MPI_Comm_dup(MPI_COMM_WORLD, &copy);
        MPI_Comm_free(&copy);
    }
}
