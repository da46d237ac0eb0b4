#!/bin/bash
# Collectives from C give the right results.
# shellcheck source-path=SCRIPTDIR source=jobs.sh
source "${0%/*}/jobs.sh"

test_random_calls_are_right_on_two_ranks() {
    behaves 2 random_calls
}

test_random_calls_are_right_on_three_ranks() {
    behaves 3 random_calls
}

test_every_op_is_right_on_every_type() {
    behaves 3 every_reduction
}

test_minloc_and_maxloc_leave_padding_alone() {
    behaves 3 padded_pairs
}

test_named_types_move_their_data_and_no_padding() {
    behaves 2 every_named_type
}

test_a_struct_meets_a_pair_type_and_packed_bytes() {
    behaves 3 mixed_structs
}

test_a_new_type_is_not_taken_for_a_freed_one() {
    behaves 2 reused_handles
}

test_an_empty_type_meets_a_zero_count() {
    behaves 2 empty_type
}

test_ranks_may_describe_the_same_data_by_different_types() {
    behaves 2 different_types
}

test_a_send_ends_while_its_receiver_is_in_a_barrier() {
    behaves 2 starved_send
}

test_a_send_ends_while_its_receiver_waits_or_tests() {
    behaves 2 starved_wait
}

test_a_post_never_waits_for_another_rank() {
    behaves 3 late_ranks
}

test_every_wait_and_test_takes_mixed_requests() {
    behaves 2 completions
}

test_a_thousand_calls_may_be_in_flight() {
    behaves 2 many_requests
}

test_calls_past_the_limit_wait_their_turn_and_no_post_blocks() {
    behaves 2 queued_requests
}

test_they_wait_likewise_under_a_lower_limit_on_one_node() {
    last_limit='calls_in_flight = 3' behaves 3 queued_requests
}

test_a_waiting_rank_polls_mpi_for_as_long_as_another_may_need_it() {
    behaves 2 polling
}

test_a_forked_child_has_its_own_copy_of_alloc_mem() {
    behaves 2 forked
}

test_ranks_share_a_file() {
    start_daemons
    runs 3 "$RANK" shared_file
}

test_calls_are_offloaded_at_thread_single() {
    behaves 2 single_thread
}

test_calls_are_offloaded_at_thread_funneled() {
    behaves 2 main_thread
}

test_one_thread_may_wait_for_what_another_posted() {
    behaves 2 serialized_threads
}

test_threads_call_at_once_on_their_own_communicators() {
    behaves 2 concurrent_threads
}

test_a_thread_waits_while_another_is_blocked_on_the_communicator() {
    behaves 2 wait_beside_blocked
}

test_user_ops_are_applied_in_rank_order() {
    behaves 3 user_ops_in_rank_order
}

test_user_ops_are_checked_like_any_other() {
    behaves 3 user_op_mismatches
}

test_a_derived_type_of_one_element_is_reduced() {
    behaves 3 strided_sums
}

test_a_user_op_that_does_not_block_falls_through() {
    behaves 2 user_ops
}

test_a_type_that_colld_lacks_falls_through() {
    behaves 2 lacking_type
}

test_blocks_of_an_output_may_overlap() {
    behaves 3 overlapping_blocks
}

test_intercommunicators_fall_through() {
    behaves 3 intercommunicator
}

test_neighbour_collectives_fall_through() {
    behaves 3 neighbours
}

test_communicators_of_one_rank_are_short_cut() {
    behaves 2 size_one
}

test_random_persistent_calls_are_right() {
    behaves 3 random_persistent_calls
}

test_every_wait_and_test_takes_persistent_requests() {
    behaves 2 persistent_completions
}

test_persistent_requests_that_mpi_runs_are_counted() {
    start_daemons
    runs 2 "$RANK" persistent_in_mpi
    diff <(sort expected) <(sort said)
}

test_a_persistent_request_that_mismatches_fails_at_each_start() {
    start_daemons
    runs 3 "$RANK" persistent_mismatch
}

test_alloc_mem_gives_memory_that_the_daemon_reaches() {
    start_daemons
    runs 2 "$RANK" allocated &
    eventually test -e ready
    eventually sees host1 clients 'length > 0 and all(.region_bytes >= 64 * 1024 * 1024)'
    touch go
    ends 0 $!
    reports_as_expected
}

run_in_labs "$@"
