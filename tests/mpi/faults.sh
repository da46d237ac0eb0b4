#!/bin/bash
# How the shim is loaded, and what it does when something is wrong.
# shellcheck source-path=SCRIPTDIR source=jobs.sh
source "${0%/*}/jobs.sh"
: "${LINKED:?}" "${PROGRAMS:?}"

test_a_mismatch_reaches_the_handler_on_every_rank() {
    behaves 3 mismatches
}

# MPI is left with a call that it can never finish, so the job ends by MPI_Abort.
test_ranks_that_disagree_on_whether_mpi_runs_a_reduction_get_a_mismatch() {
    start_daemons
    fails 2 "$RANK" disputed_ops
    [[ -e heard && -e heard1 ]] || fail "not every rank heard of each mismatch"
}

test_a_bad_argument_has_its_class_and_fails_the_other_ranks() {
    behaves 2 bad_arguments
}

test_a_nonblocking_error_arrives_in_wait_or_test() {
    behaves 2 late_errors
}

test_errors_never_run_out_of_codes() {
    behaves 2 many_errors
}

test_a_fatal_error_prints_its_message() {
    start_daemons
    fails 2 "$RANK" fatal_mismatch
    has said "allreduce #1 in group .*: rank 1 \(pid $(<pid1) on .*\) passed 1000 float32, where rank 0 passed 1024"
    [[ ! -e survived ]] || fail "the call returned"
    exits 0 ask host1 summary "${RANK##*/}"
    has out '^first error +ranks disagreed'
}

test_why_names_the_rank_that_holds_up_a_job() {
    start_daemons
    COLLD_JOB=train runs 2 "$RANK" stuck &
    eventually sees host1 why '.groups[0] | .state == "stuck" and .call.number == 2 and (.awaited | length) == 1'
    exits 1 ask host1 why
    has out '^group "train@[0-9a-f]+" of [^ ]+, communicator "MPI_COMM_WORLD": allreduce #2 \(100 int32, SUM\) has been stuck'
    has out "for rank 1 \(pid $(<pid1) on [^)]*\), which has not arrived"
    touch go
    ends 0 $!
    reports_as_expected
}

start_all_but_the_last_daemon() {
    ((HOSTS > 1)) || return 0
    start_on host1
    eventually sees host1 status '.clients == 0'
}

test_a_node_without_a_daemon_gives_one_warning_and_mpi_does_the_work() {
    start_all_but_the_last_daemon
    runs 3 "$RANK" world_only
    says_times 1 '^colld: (warning|error)'
    has said '^colld: warning: .*no daemon at /run/colld/colld.sock'
    has said '^colld: offloaded 0 of 4 collective calls$'
    ((HOSTS == 1)) || counts_agree
}

test_a_node_without_a_daemon_is_an_error_when_colld_is_required() {
    start_all_but_the_last_daemon
    COLLD_REQUIRE=1 fails 3 "$RANK" world_only
    says_times 1 '^colld: (warning|error)'
    has said '^colld: error: .*no daemon at /run/colld/colld.sock'
    [[ ! -e expected ]] || fail "the program ran"
}

test_the_shim_says_nothing_unless_asked() {
    start_daemons
    unset COLLD_REPORT
    COLLD_REQUIRE=1 runs 2 "$RANK" world_only
    says_times 0 colld
    (($(served) == 4)) || fail "the daemon counted $(served) calls"
}

test_the_shim_of_the_other_family_says_so() {
    start_daemons
    refuses_the_wrong_shim "$RANK" world_only
    refuses_the_wrong_shim "$RANK" single_thread
}

test_the_shim_may_be_linked() {
    start_daemons
    preload=${SANITIZER-} runs 2 "$LINKED" completions
    reports_as_expected
}

test_the_shim_may_be_both_linked_and_preloaded() {
    start_daemons
    runs 2 "$LINKED" world_only
    reports_as_expected
}

# profiles PRELOAD: checks that the shim works, and that the profiler sees its calls.
profiles() {
    local behaviour name
    preload="${SANITIZER-} $1"
    start_daemons
    for behaviour in forked completions world_only; do
        COLLD_REQUIRE=1 runs 2 "$RANK" $behaviour
        diff <(sort expected) <(grep '^colld: ' said | sort)
    done
    for name in Init Allreduce Wait Comm_dup; do
        has said "profiler: MPI_$name\$"
    done
}

test_a_profiler_may_come_before_the_shim() {
    profiles "$PROGRAMS/libprofiler-$FAMILY.so $SHIM"
}

test_a_profiler_may_come_after_the_shim() {
    profiles "$SHIM $PROGRAMS/libprofiler-$FAMILY.so"
}

test_a_tool_that_passes_calls_on_by_dlsym_breaks_nothing_in_either_place() {
    local tool=$PROGRAMS/libtracer-$FAMILY.so order
    start_daemons
    for order in "$tool $SHIM" "$SHIM $tool"; do
        preload="${SANITIZER-} $order" runs 2 "$RANK" completions
        diff <(sort expected) <(grep '^colld: ' said | sort)
    done
}

test_a_start_that_bypasses_the_shim_is_an_error_only_when_colld_is_required() {
    start_daemons
    runs 2 "$PROGRAMS/bypass-$FAMILY" barrier
    has said '^colld: nothing was offloaded'

    COLLD_REQUIRE=1 fails 2 "$PROGRAMS/bypass-$FAMILY" barrier
    has said '^colld: error: COLLD_REQUIRE is set, but MPI was started without going through the shim'
    ! grep -q ran out || fail "the program went on"
    COLLD_REQUIRE=1 fails 2 "$PROGRAMS/bypass-$FAMILY"
    has said '^colld: error: COLLD_REQUIRE is set, but MPI was started without going through the shim'
}

# lacks_the_shim RANK BEHAVIOUR: in a directory of its own, since each such job takes 20 s to give up.
lacks_the_shim() {
    mkdir "$2" && cd "$2"
    on_rank "$1" "LD_PRELOAD='${SANITIZER-} ${MPICH_PRELOAD-}' exec $RANK $2" "exec $RANK $2"
    fails 2 "${by_rank[@]}"
    has said '^colld: error: .* a rank that lacks .* shim'
    says_times 0 'on rank [0-9]+, not '
}

((HOSTS == 1)) || test_a_rank_without_the_shim_gets_nothing_wrong_and_the_job_ends_with_that_cause() {
    start_daemons
    (lacks_the_shim 1 sum_of_ones) &
    (lacks_the_shim 0 any_message)
    ends 0 $!
}

run_in_labs "$@"
