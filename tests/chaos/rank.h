/* A rank that makes random calls until its job ends or breaks, and what it shares with the test. */
#pragma once

#include <semaphore.h>

#include "tests/chaos/checked_call.h"

#define ABORT_REASON "the test says so"

/* A bit for each rank of the job. */
typedef unsigned rank_set;

#define EACH(rank, set) \
    for (int(rank) = 0; (rank) < WORKLOAD_RANKS_MAX; (rank)++) \
        if ((set) >> (rank)&1)

struct rank_state {
    /* Odd while the rank is inside a call or a wait. It stays odd if that call or wait fails. */
    _Atomic uint64_t call_seq;
    _Atomic uint64_t seq_at_fault; /* `call_seq` just before a fault; set by whoever applies it */
    _Atomic uint64_t rounds; /* the number of rounds with correct results */
    _Atomic bool done; /* the rank makes no more calls */

    _Atomic colld_status failure; /* of the job's first group; stored after `message` */
    char message[512];

    _Atomic int shrinks; /* stored after the next two fields */
    _Atomic rank_set members; /* of the current group */
    _Atomic uint64_t completed_by_all; /* in the previous group */

    sem_t abort; /* posted by the test to have the rank abort its group */
};

struct job_control {
    uint64_t seed;
    _Atomic int timeout_ms; /* ranks apply it at their next round; -1 for none */
    _Atomic rank_set shrinkers; /* the ranks that shrink and continue after a failure */
    _Atomic bool ending;
    sem_t release; /* a finished rank keeps its groups and buffers until this is posted */
    struct rank_state rank_states[WORKLOAD_RANKS_MAX];
};

/* The rank's main function. `argument` is a struct job_control in shared memory. */
rank_main run_chaos_rank;
