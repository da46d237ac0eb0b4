/* What the behaviours of the MPI test program share. Every rank runs each, between MPI_Init and
 * MPI_Finalize. */
#pragma once

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
#define PERSISTENT(Name) MPI_##Name##_init
#else
#include <mpi-ext.h>
#define PERSISTENT(Name) MPIX_##Name##_init
#endif

#define RANKS_MAX 4
#define LENGTH(array) ((int)(sizeof(array) / sizeof(*(array))))
#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))

/* What the shim should do with a collective call. */
enum outcome {
    OFFLOADED,
    USER_OP,
    LACKING,
    INTERCOMMUNICATOR,
    NEIGHBOUR,
    NO_GROUP,
    SHORT_CUT,
    OUTCOMES,
};

/* Makes a call that must succeed, and adds it to the report that the shim is expected to print. */
#define EXPECT(outcome, call) (count_outcome(outcome), CHECK((call) == MPI_SUCCESS))
#define OFFLOAD(call) EXPECT(OFFLOADED, call)

extern int world_rank, world_size;
/* Printed with a failure. */
extern _Thread_local char context[256];

_Noreturn void fail(const char *file, int line, const char *condition);
void count_outcome(enum outcome outcome);
int class_of(int code);

/* Files in the working directory order ranks and the test's script without MPI's help. */
void announce(const char *name);
void await(const char *name);

uint64_t scramble(uint64_t number);
int draw(uint64_t *state, int limit);

/* Checks a non-blocking call on `comm`, then a blocking one. */
void check_both_forms(MPI_Comm comm, enum outcome outcome);

typedef void behaviour(void);

/* collectives.c */
behaviour random_calls, random_blocking_calls, random_persistent_calls, late_ranks;
/* reductions.c */
behaviour every_reduction;
/* pairs.c */
behaviour padded_pairs;
/* types.c */
behaviour every_named_type, mixed_structs, reused_handles, empty_type, different_types, huge_type,
    overlapping_blocks;
/* communicators.c */
behaviour constructors, idup, free_in_flight, freed_groups, reused_groups, reordered_groups, too_many_groups,
    finalize_callback, dying_communicator;
/* requests.c */
behaviour completions, many_requests, queued_requests, starved_send, starved_wait;
/* threads.c */
behaviour main_thread, serialized_threads, concurrent_threads, wait_beside_blocked, shared_request;
/* native.c */
behaviour user_ops, lacking_type, intercommunicator, neighbours, size_one, disputed_ops, shared_file;
/* errors.c */
behaviour mismatches, bad_arguments, late_errors, deferred_errors, call_on_a_freed_communicator, many_errors,
    fatal_mismatch;
/* basics.c */
behaviour world_only, stuck, allocated, forked, sum_of_ones, any_message;
/* polling.c */
behaviour polling;
/* persistent.c */
behaviour persistent_completions, persistent_in_mpi, persistent_mismatch;
/* user_ops.c */
behaviour user_ops_in_rank_order, user_op_mismatches, strided_sums;
/* stalls.c */
behaviour receive_from_a_finalizing_rank, sleeper_behind_a_pair, late_for_a_split, late_for_neighbours,
    late_across_a_bridge, receive_against_a_sum, receive_round_a_ring, receive_from_nobody, slow_source,
    slow_thread;
/* watched.c */
behaviour wrong_op, wrong_op_and_stay, wrong_op_in_a_crowd, wrong_collective, wrong_form, wrong_type,
    deadlock_in_a_late_thread, sums_until_told;
/* on_gpu.c */
behaviour random_calls_on_gpu, reductions_on_gpu;
