/* The process's record, and what each thread notes there: where it last called MPI, and the blocking call
 * that it is in. These are a few stores, so every wrapper can afford them. See proto/shm/mpi_record.h. */
#pragma once

#include <mpi.h>

#include "proto/base/clock.h"
#include "proto/shm/mpi_record.h"

/* Never NULL. It is private memory until activity_share_record. */
extern struct mpi_record *record;

/* Replaces the record with an empty one that a daemon can map. Call it once, in MPI_Init. Returns its memfd,
 * or -errno. */
int activity_share_record(void);

extern _Thread_local struct recorded_thread *activity_own;

/* Gives this thread an entry until it ends. If none is left, that is one which no daemon sees. */
__attribute__((cold)) struct recorded_thread *activity_claim(void);

/* Returns this thread's entry. */
static inline struct recorded_thread *activity_thread(void)
{
    return activity_own ?: activity_claim();
}

/* Returns a communicator as the record has it. It is a pointer or an int, depending on the MPI. */
static inline uint64_t activity_handle(MPI_Comm comm)
{
    return (uintptr_t)comm;
}

#define NO_PEER ((struct recorded_peer){RECORD_NONE, RECORD_ANY})

/* Returns one end of a message, as the record has it. */
static inline struct recorded_peer activity_peer(int rank, int tag)
{
    return (struct recorded_peer){rank == MPI_ANY_SOURCE ? RECORD_ANY
                                  : rank < 0             ? RECORD_NONE
                                                         : rank,
                                  tag == MPI_ANY_TAG ? RECORD_ANY : tag};
}

/* Notes that this thread enters a blocking call that sends `to` one rank and receives `from` one. */
static inline void activity_enter(unsigned function, MPI_Comm comm, struct recorded_peer to,
                                  struct recorded_peer from)
{
    struct recorded_thread *thread = activity_thread();

    atomic_store_explicit(&thread->since, clock_coarse(), memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
    thread->is_collective = false;
    thread->handle = activity_handle(comm);
    thread->peers[INPUT] = to;
    thread->peers[OUTPUT] = from;
    atomic_store_explicit(&thread->function, function, memory_order_release);
}

/* Notes that this thread has left its blocking call. */
static inline void activity_leave(void)
{
    atomic_store_explicit(&activity_thread()->function, FUNCTION_NONE, memory_order_release);
}

/* Evaluates `call` as the blocking function `Name`, with the other arguments of activity_enter. */
#define BLOCK_FOR_PEERS(Name, comm, to, from, call) \
    ({ \
        activity_enter(FUNCTION_##Name, comm, to, from); \
        const int blocked_code = (call); \
        activity_leave(); \
        blocked_code; \
    })

/* The same for a function that waits for ranks which the shim does not know. */
#define BLOCK(Name, call) BLOCK_FOR_PEERS(Name, MPI_COMM_NULL, NO_PEER, NO_PEER, call)
