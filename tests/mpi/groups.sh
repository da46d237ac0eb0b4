#!/bin/bash
# A communicator has a group from its constructor to its end.
# shellcheck source-path=SCRIPTDIR source=jobs.sh
source "${0%/*}/jobs.sh"

test_every_constructor_makes_a_group() {
    behaves 4 constructors
}

test_an_idup_gets_its_group_at_the_first_blocking_call() {
    behaves 2 idup
}

test_calls_in_flight_outlive_their_communicator() {
    behaves 2 free_in_flight
}

test_a_destructor_may_call_collectives_in_finalize() {
    behaves 2 finalize_callback
    [[ -e deleted ]] || fail "the destructor never ran"
}

test_a_destructor_may_call_collectives_on_the_communicator_that_is_being_freed() {
    behaves 4 dying_communicator
}

test_two_threads_may_look_at_one_request() {
    behaves 2 shared_request
}

every_host_has_groups() {
    local host
    for host in "${hosts[@]}"; do
        eventually sees "$host" groups "length == $1"
    done
}

test_a_group_is_freed_with_its_communicator() {
    start_daemons
    runs 2 "$RANK" freed_groups &
    eventually test -e made
    every_host_has_groups 4
    touch free
    every_host_has_groups 1
    touch finalize
    ends 0 $!
    every_host_has_groups 0
    reports_as_expected
}

test_a_new_communicator_takes_over_the_group_of_a_freed_one() {
    behaves 4 reused_groups
    local formed
    formed=$(grep -c 'has formed' host1.log)
    ((formed > 4 && formed < 200)) || fail "$formed groups formed for 400 communicators"
}

test_spare_groups_make_way_under_a_limit() {
    last_limit='groups_per_user = 2' start_daemons
    runs 2 "$RANK" reordered_groups
    reports_as_expected
}

test_a_call_on_a_communicator_that_others_have_freed_fails() {
    start_daemons
    runs 2 "$RANK" call_on_a_freed_communicator
}

test_a_root_that_has_returned_hears_of_its_mismatch_later() {
    start_daemons
    runs 3 "$RANK" deferred_errors
    has said '^colld: error: in MPI_Finalize: earlier bcast #'
}

test_communicators_past_one_nodes_limit_fall_through() {
    last_limit='groups_per_user = 4' start_daemons
    runs 2 "$RANK" too_many_groups
    sed -i '/^colld: warning: /d' said
    reports_as_expected
}

test_groups_are_named_after_the_program() {
    behaves 2 world_only
    has host1.log 'group "mpi-behaviours-[a-z]+@[0-9a-f]+": rank 0 .* leaves after 2 calls'
    has host1.log 'group "mpi-behaviours-[a-z]+@[0-9a-f]+/[0-9]+\.[0-9]+": rank 0 .* leaves after 2 calls'
}

test_two_jobs_of_one_name_do_not_meet() {
    local job pids=()
    start_daemons
    for job in first second; do
        mkdir $job
        (cd $job && TMPDIR=$PWD COLLD_JOB=twin runs 2 "$RANK" stuck) &
        pids+=($!)
    done
    eventually sees host1 groups 'map(select(.name | test("^twin@[0-9a-f]+$")).name) | unique | length == 2'
    touch first/go second/go
    ends 0 "${pids[0]}"
    ends 0 "${pids[1]}"
    for job in first second; do
        cp $job/{said,expected,pid0} .
        reports_as_expected
    done
}

run_in_labs "$@"
