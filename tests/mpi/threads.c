/* Collectives at each of MPI's thread levels. */
#include "behaviours.h"

#include <pthread.h>
#include <semaphore.h>

#define THREADS 3
#define ROUNDS 30

static pthread_t spawn(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

static void *fill(void *numbers)
{
    for (int i = 0; i < ROUNDS; i++)
        ((int *)numbers)[i] = i;
    return NULL;
}

void main_thread(void)
{
    int numbers[ROUNDS];
    const pthread_t thread = spawn(fill, numbers);
    check_both_forms(MPI_COMM_WORLD, OFFLOADED);
    pthread_join(thread, NULL);
    OFFLOAD(MPI_Allreduce(MPI_IN_PLACE, numbers, ROUNDS, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    CHECK(numbers[ROUNDS - 1] == (ROUNDS - 1) * world_size);
}

static void *wait_and_call(void *request)
{
    CHECK(MPI_Wait(request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    check_both_forms(MPI_COMM_WORLD, OFFLOADED);
    return NULL;
}

void serialized_threads(void)
{
    for (int round = 0; round < THREADS; round++) {
        int sum = round;
        MPI_Request request;
        OFFLOAD(MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request));
        pthread_join(spawn(wait_and_call, &request), NULL);
        CHECK(sum == round * world_size);
    }
}

struct worker {
    int number;
    MPI_Comm comm;
};

static void *work(void *argument)
{
    const struct worker *worker = argument;
    MPI_Comm comm;
    MPI_Comm_dup(worker->comm, &comm);

    for (int round = 0; round < ROUNDS; round++) {
        const int mark = 1000 * worker->number + round, root = round % world_size;
        int sum = mark, numbers[3] = {world_rank == root ? mark : -1, -1, world_rank == root ? mark : -1};
        MPI_Datatype ends;
        MPI_Request request;
        MPI_Type_vector(2, 1, 2, MPI_INT, &ends);
        MPI_Type_commit(&ends);
        OFFLOAD(MPI_Ibcast(numbers, 1, ends, root, comm, &request));
        MPI_Type_free(&ends);
        OFFLOAD(MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, worker->comm));
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(sum == mark * world_size && numbers[0] == mark && numbers[1] == -1 && numbers[2] == mark);
    }
    MPI_Comm_free(&comm);
    return NULL;
}

void concurrent_threads(void)
{
    struct worker workers[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i].number = i;
        MPI_Comm_dup(MPI_COMM_WORLD, &workers[i].comm);
    }
    for (int i = 0; i < THREADS; i++)
        threads[i] = spawn(work, &workers[(i + world_rank) % THREADS]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++)
        MPI_Comm_free(&workers[i].comm);
}

static void *block_in_barrier(void *entering)
{
    sem_post(entering);
    OFFLOAD(MPI_Barrier(MPI_COMM_WORLD));
    return NULL;
}

/* Rank 1 enters the barrier only once rank 0's main thread has finished the call before it. */
void wait_beside_blocked(void)
{
    sem_t entering;
    sem_init(&entering, 0, 0);
    CHECK(world_size == 2);

    for (int round = 0; round < ROUNDS; round++) {
        int sum = round;
        MPI_Request request;
        if (world_rank == 0) {
            OFFLOAD(MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request));
            const pthread_t thread = spawn(block_in_barrier, &entering);
            sem_wait(&entering);
            MPI_Ssend(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
            pthread_join(thread, NULL);
        } else {
            MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            OFFLOAD(MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request));
            MPI_Wait(&request, MPI_STATUS_IGNORE);
            MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            OFFLOAD(MPI_Barrier(MPI_COMM_WORLD));
        }
        CHECK(sum == 2 * round);
    }
    sem_destroy(&entering);
}

static void *look_until_complete(void *request)
{
    for (int complete = false; !complete;)
        MPI_Request_get_status(*(MPI_Request *)request, &complete, MPI_STATUS_IGNORE);
    return NULL;
}

void shared_request(void)
{
    for (int round = 0; round < 10 * ROUNDS; round++) {
        int sum = round;
        MPI_Request request;
        OFFLOAD(MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request));
        const pthread_t thread = spawn(look_until_complete, &request);
        look_until_complete(&request);
        pthread_join(thread, NULL);
        CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS && sum == round * world_size);
    }
}
