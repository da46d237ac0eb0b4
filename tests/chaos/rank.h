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
    /* Odd while the rank is inside a call or a wait. It stays so if that fails. */
    _Atomic uint64_t call_seq;
    _Atomic uint64_t seq_at_fault; /* the crossings just before a fault, by whoever applies it */
    _Atomic uint64_t rounds; /* whose results were right */
    _Atomic bool done; /* it makes no more calls */

    _Atomic colld_status failure; /* of the job's first group; stored after `message` */
    char message[512];

    _Atomic int shrinks; /* stored after the next two */
    _Atomic rank_set members; /* of its present group */
    _Atomic uint64_t completed_by_all; /* in the group before */

    sem_t abort; /* posted by the test to have the rank abort its group */
};

struct job_control {
    uint64_t seed;
    _Atomic int timeout_ms; /* which ranks take up at their next round; -1 for none */
    _Atomic rank_set shrinkers; /* who carry on in a smaller group after a failure */
    _Atomic bool ending;
    sem_t release; /* until which a rank that is done keeps its groups and buffers */
    struct rank_state rank_states[WORKLOAD_RANKS_MAX];
};

/* `argument` is a stage in shared memory. */
rank_main run_chaos_rank;
