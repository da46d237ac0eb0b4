/* Jobs of four ranks that wait, for "collctl why". Those that are not deadlocked go on when the file "go"
 * appears. */
#include <pthread.h>

#include "behaviours.h"

static void sum_over(MPI_Comm comm)
{
    MPI_Allreduce(MPI_IN_PLACE, &(int){1}, 1, MPI_INT, MPI_SUM, comm);
}

static void receive_from(int source)
{
    MPI_Recv(&(int){0}, 1, MPI_INT, source, 7, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void send_to(int destination)
{
    MPI_Send(&(int){0}, 1, MPI_INT, destination, 7, MPI_COMM_WORLD);
}

static void hold_rank_3(void)
{
    if (world_rank == 3)
        await("go");
}

void receive_from_a_finalizing_rank(void)
{
    if (world_rank == 0)
        receive_from(3);
}

void sleeper_behind_a_pair(void)
{
    MPI_Comm pair;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, 0, &pair);
    MPI_Comm_set_name(pair, world_rank % 2 ? "odd ranks" : "even ranks");
    MPI_Barrier(MPI_COMM_WORLD); /* the sleeper's last call */
    hold_rank_3();
    sum_over(pair);
    sum_over(MPI_COMM_WORLD);
    if (getenv("STAY")) {
        MPI_Barrier(MPI_COMM_WORLD);
        announce("ready");
        await("never");
    }
    MPI_Comm_free(&pair);
}

void late_for_a_split(void)
{
    MPI_Comm all;
    hold_rank_3();
    MPI_Comm_split(MPI_COMM_WORLD, 0, 0, &all);
    MPI_Comm_free(&all);
}

void late_for_neighbours(void)
{
    int got[2];
    MPI_Comm ring;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &world_size, &(int){true}, false, &ring);
    hold_rank_3();
    MPI_Neighbor_allgather(&world_rank, 1, MPI_INT, got, 1, MPI_INT, ring);
    MPI_Barrier(ring);
    MPI_Comm_free(&ring);
}

void late_across_a_bridge(void)
{
    MPI_Comm side, bridge;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank % 2, 0, &side);
    MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, !(world_rank % 2), 9, &bridge);
    MPI_Comm_set_name(bridge, "bridge");
    hold_rank_3();
    MPI_Barrier(bridge);
    MPI_Comm_free(&bridge);
    MPI_Comm_free(&side);
}

void receive_against_a_sum(void)
{
    if (world_rank == 3)
        receive_from(0);
    sum_over(MPI_COMM_WORLD);
}

void receive_round_a_ring(void)
{
    receive_from((world_rank + 1) % world_size);
}

void receive_from_nobody(void)
{
    receive_from(MPI_ANY_SOURCE);
}

/* Ranks 0 and 1 would be deadlocked if rank 0 were waiting only for rank 1. */
void slow_source(void)
{
    hold_rank_3();
    if (world_rank != 3)
        receive_from(world_rank ? world_rank - 1 : MPI_ANY_SOURCE);
    if (world_rank != 2)
        send_to((world_rank + 1) % world_size);
}

static void *send_later(void *unused)
{
    await("go");
    send_to(1);
    return unused;
}

/* Every rank is in a receive, but rank 0 has another thread. */
void slow_thread(void)
{
    pthread_t thread;
    if (world_rank == 0)
        CHECK(pthread_create(&thread, NULL, send_later, NULL) == 0);
    receive_from((world_rank + world_size - 1) % world_size);
    if (world_rank == 0)
        pthread_join(thread, NULL);
    else
        send_to((world_rank + 1) % world_size);
}
