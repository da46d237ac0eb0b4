#!/bin/bash
# Watch mode: MPI runs every call, and the daemons only compare them.
# shellcheck source-path=SCRIPTDIR source=jobs.sh
source "${0%/*}/jobs.sh"

# With or without the shim, both MPIs' default algorithms fail if the ranks describe one message by different types.
plain_algorithms=(env OMPI_MCA_coll=^tuned MPIR_CVAR_DEVICE_COLLECTIVES=none)

watched() {
    COLLD_MODE=watch COLLD_JOB=seen "$@"
}

is_logged() {
    cat host*.log | grep -Eq -- "$1"
}

# The summary shows that the daemons have seen the jobs.
test_correct_programs_get_no_report() {
    local each
    start_daemons
    for each in 3:random_blocking_calls 4:constructors 3:intercommunicator 3:neighbours 2:user_ops 2:idup \
        2:concurrent_threads; do
        SLURM_JOB_ID=5 watched runs "${each%:*}" "${plain_algorithms[@]}" "$RANK" "${each#*:}"
        has said '^colld: offloaded 0 of [1-9]'
        says_times 0 '^colld: (warning|error)'
    done
    eventually sees host1 jobs '.jobs == []'
    exits 0 ask host1 summary 5 --json
    json '.jobs | length == 7 and all(.ranks >= 2 and .calls > 0 and .errors == 0)'
    ! is_logged 'warning|has formed' || fail "$(cat host*.log)"
}

test_a_short_job_hears_of_its_mismatch_and_of_who_is_odd() {
    local odd report
    start_daemons
    for odd in 0 3; do
        ODD=$odd watched runs 4 "$RANK" wrong_op
        report="allreduce #2 on MPI_COMM_WORLD: rank $odd \(pid $(<pid$odd) on [^)]*\) passed op MAX, where rank [0-3] passed SUM"
        says_times 1 "^colld: warning: a mismatch in $report$"
        is_logged "job \"seen@[0-9a-f]+\" of user [0-9]+: $report" || fail "it is not in the log"
    done
}

# The daemons start after the job, which must find them by itself.
test_a_mismatch_in_a_loop_is_reported_once_while_the_job_runs() {
    watched runs 3 "$RANK" wrong_op_and_stay &
    local job=$!
    eventually test -e ready
    start_daemons
    eventually sees host1 why '.groups | length == 2 and all(.ranks | length == 3)'
    touch mismatch
    eventually grep -q 'a mismatch' said
    touch go
    ends 0 $job
    says_times 1 '^colld: warning'
    has said 'allreduce #1 on reversed: rank 1 .* passed op MAX'
}

test_one_wrong_call_among_thousands_is_found() {
    start_daemons
    watched runs 2 "$RANK" wrong_op_in_a_crowd
    has said 'allreduce #3001 on MPI_COMM_WORLD: rank 1 .* passed op MAX, where rank 0 passed SUM'
}

test_why_gives_the_mismatch_that_has_hung_a_job() {
    start_daemons
    watched launch 3 "$RANK" wrong_collective >/dev/null &
    eventually sees host1 why '.jobs[0].summary | test("after a mismatch in barrier #1 .*: rank 1 .* called bcast")'
    has said 'called bcast, where rank [02] called barrier'
}

test_a_call_that_blocks_on_only_some_ranks_is_a_mismatch() {
    start_daemons
    watched launch 3 "$RANK" wrong_form >/dev/null &
    eventually grep -sq 'rank 1 .* called the non-blocking form, where rank [02] called the blocking form' said
}

test_a_thread_is_seen_however_many_have_ended() {
    start_daemons
    watched launch 2 "$RANK" deadlock_in_a_late_thread >/dev/null &
    eventually sees host1 why '.jobs[0].state == "deadlocked"'
}

# Rank 0's node is the checker, until its silence is noticed.
test_a_mismatch_is_found_although_the_checker_is_frozen() {
    start_daemons
    ODD=3 watched runs 4 "$RANK" wrong_op_and_stay &
    local job=$!
    eventually sees host1 why '.groups | length == 2 and all(.ranks | length == 4)'
    kill -STOP "$(ask host1 status --local --json | jq .pid)"
    touch mismatch
    eventually grep -q 'a mismatch in allreduce #1 on reversed: .* MAX' said
    touch go
    ends 0 $job
}

test_an_invalid_type_is_an_error_only_where_mpi_makes_it_one() {
    watched runs 2 "$RANK" wrong_type
}

test_a_program_of_the_other_family_runs_unwatched() {
    [[ ${OTHER_SHIM-} ]] || skip "needs both MPI families"
    preload="${SANITIZER-} $OTHER_SHIM" watched runs 2 "$RANK" world_only
    says_times 0 '^colld: '
}

test_a_job_needs_no_daemon() {
    watched runs 2 "$RANK" wrong_op
    says_times 0 '^colld: (warning|error)'
    COLLD_REQUIRE=1 watched fails 2 "$RANK" world_only
    has said '^colld: error: COLLD_REQUIRE is set, but no daemon'
}

test_a_job_outlives_daemons_that_are_frozen_or_killed() {
    local signal daemons job
    start_daemons
    daemons=$(for host in "${hosts[@]}"; do ask "$host" status --local --json | jq .pid; done)
    for signal in STOP KILL; do
        rm -f ready go
        # shellcheck disable=SC2086 # a list
        if [[ $signal == STOP ]]; then kill -STOP $daemons; else kill -CONT $daemons; fi
        watched runs 2 "$RANK" sums_until_told &
        job=$!
        eventually test -e ready
        [[ $signal == STOP ]] || eventually sees host1 jobs '.jobs | any(.size == 2)'
        # shellcheck disable=SC2086
        kill -$signal $daemons
        touch go
        ends 0 $job
        says_times 0 '^colld: (warning|error)'
    done
}

test_one_rank_chooses_the_mode_and_a_bad_one_is_explained() {
    start_daemons
    on_rank 1 "COLLD_MODE=' Watch' exec $RANK world_only" "exec $RANK world_only"
    runs 2 "${by_rank[@]}"
    has said '^colld: 4 fell through: watch mode$'
    COLLD_MODE=ofload runs 2 "$RANK" world_only
    says_times 1 '^colld: warning: COLLD_MODE is "ofload", not offload or watch'
    COLLD_MODE=offload runs 2 "$RANK" world_only
    has said '^colld: offloaded 4 of 4'
}

((HOSTS > 1)) || unset -f test_a_mismatch_is_found_although_the_checker_is_frozen
run_in_labs "$@"
