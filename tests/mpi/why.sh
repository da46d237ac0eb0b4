#!/bin/bash
# One answer for a job of four ranks that waits, in the mode $MODE.
# shellcheck disable=SC2016 # jq expands its own variables
# shellcheck source-path=SCRIPTDIR source=jobs.sh
source "${0%/*}/jobs.sh"

# hangs BEHAVIOUR FILTER: starts the job, and waits until the filter is true of it. Leaves why's text in the file out.
hangs() {
    [[ -e host1.conf ]] || start_daemons
    COLLD_MODE=${MODE:?} COLLD_JOB=hang launch 4 "$RANK" "$1" >/dev/null &
    job=$!
    eventually sees host1 why ".jobs[0] | $2"
    exits 1 ask "$last_host" why
}

# first_line_is PATTERN
first_line_is() {
    head -n 1 out >first
    has first "^job \"hang@[0-9a-f]+\" of [^ ]+: $1"
}

rank_3_holds_up_everyone() {
    hangs "$1" '.summary | test("holds up everyone")'
    first_line_is "rank 3 \(pid $(<pid3) on $last_host\) holds up everyone: it "
}

goes_on() {
    touch go
    ends 0 "$job"
}

test_a_sleeper_behind_a_sub_communicator_is_the_root_cause() {
    rank_3_holds_up_everyone sleeper_behind_a_pair
    sed -n 2,3p out >chain
    has chain '^  rank 1 has waited .* in allreduce #1 \(1 int32, SUM\) on "odd ranks", for rank 3$'
    has chain '^  rank 0 and rank 2 have waited .* on MPI_COMM_WORLD, for rank 1 and rank 3$'
    has out "^  rank 3 last made a call in sleeper_behind_a_pair, at .*stalls.c:$(
        grep -n "the sleeper's last call" "$here/stalls.c" | cut -d : -f 1)\$"

    exits 0 ask host1 top --json
    json '[.groups[] | select(.lateness_percent > 30) | .straggler_job_rank] == [3, 3]'
    exits 0 ask host1 jobs --json
    json --arg mode "$MODE" '.jobs | map([.state, .mode, .size, .nodes, .groups]) == [["stuck", $mode, 4, 2, 3]]'
    local name
    name=$(jq -r '.jobs[0].name' out)
    exits 1 ask host1 why hang --json
    json '.jobs[0].culprits | map([.rank, .site.function]) == [[3, "sleeper_behind_a_pair"]]'
    exits 0 ask host1 stragglers "$name" --json
    json '.groups[0].ranks[0] | .rank == 3 and .lateness_ms >= 900'

    goes_on
    eventually sees host1 jobs '.jobs == []'
    exits 0 ask host1 summary "$name" --json
    json '.jobs | map([.ranks, .nodes, .running, .errors, .stragglers[0].rank]) == [[4, 2, false, 0, 3]]'
    json '.jobs[0] | .stragglers[0].lateness_ms <= .elapsed_ms and (.stragglers[1].lateness_ms // 0) < .elapsed_ms / 2'
    json '.jobs[0] | .calls >= 16 and .bytes == 32 and .collective_ns > 5e8 and .daemon_cpu_ns > 0'
    exits 0 ask host1 history "$name" --json
    json '.groups[0].ranks | length == 4 and all(.calls | any(.collective == "allreduce"))'
}

test_a_rank_that_is_late_for_a_constructor_is_named_also_in_the_journal() {
    daemon_keys='stall_report = 1s' start_daemons
    rank_3_holds_up_everyone late_for_a_split
    has out '^  rank 0, rank 1 and rank 2 have waited .* in MPI_Comm_split #1 on MPI_COMM_WORLD, for rank 3$'
    for host in "${hosts[@]}"; do
        eventually grep -q 'job "hang@.*: rank 3 (pid .* holds up' "$host.log"
    done
    goes_on
}

test_neighbour_collectives_are_recorded() {
    rank_3_holds_up_everyone late_for_neighbours
    has out '^  rank 0 and rank 2 have waited .* in MPI_Neighbor_allgather #1 .*, for rank 3$'
    goes_on
}

test_intercommunicator_collectives_are_recorded() {
    rank_3_holds_up_everyone late_across_a_bridge
    has out ' in barrier #1 on "bridge", for rank 3$'
    goes_on
}

test_a_receive_against_a_collective_is_a_deadlock() {
    hangs receive_against_a_sum '.state == "deadlocked"'
    first_line_is 'a deadlock: rank 0 is in allreduce #1 \(1 int32, SUM\) on MPI_COMM_WORLD, waiting for rank 3; '
    has first 'rank 3 is in MPI_Recv from rank 0 \(tag 7\) on MPI_COMM_WORLD$'
}

test_a_receive_from_a_rank_in_mpi_finalize_is_a_deadlock() {
    hangs receive_from_a_finalizing_rank '.state == "deadlocked"'
    first_line_is 'a deadlock: rank 0 is in MPI_Recv from rank 3 .*; rank 3 is in MPI_Finalize '
}

test_a_ring_of_receives_is_a_deadlock_unless_a_rank_is_stopped() {
    hangs receive_round_a_ring '.state == "deadlocked"'
    first_line_is 'a deadlock: rank 0 is in MPI_Recv from rank 1 .* rank 3 is in MPI_Recv from rank 0 '
    kill -STOP "$(<pid2)"
    eventually sees host1 why '.jobs[0].summary | test("^rank 2 .* its process is stopped")'
}

test_receives_from_any_rank_are_a_deadlock_if_all_ranks_wait() {
    hangs receive_from_nobody '.state == "deadlocked"'
    first_line_is 'a deadlock: rank 0 is in MPI_Recv from any rank'
}

test_a_slow_source_is_no_deadlock() {
    rank_3_holds_up_everyone slow_source
    goes_on
}

test_a_cycle_that_another_thread_can_end_is_no_deadlock() {
    hangs slow_thread '.chain | length == 4'
    first_line_is 'ranks wait for one another: .*only another of their threads'
    goes_on
}

test_a_node_that_is_down_matters_only_to_its_jobs() {
    listed=$(comma_list "${hosts[@]}" 127.0.0.9:7999) start_daemons
    COLLD_MODE=${MODE:?} launch 4 "$RANK" wrong_op_and_stay >/dev/null &
    eventually sees host1 why '.jobs[0].size == 4 and .jobs[0].nodes == 2 and (.silent | length) == 1'
    exits 0 ask host1 why
    has err 'node 127.0.0.9:7999 does not answer'
}

test_a_rank_that_was_kept_waiting_is_no_straggler() {
    STAY=1 rank_3_holds_up_everyone sleeper_behind_a_pair
    touch go
    eventually test -e ready
    exits 0 ask host1 stragglers hang --json
    json '.groups[] | select(.size == 4) | .ranks | .[0].rank == 3 and .[1].lateness_ms < .[0].lateness_ms / 2'
}

test_no_rank_is_blamed_for_those_that_no_node_reports() {
    start_on host1
    COLLD_MODE=watch COLLD_JOB=hang launch 4 "$RANK" sleeper_behind_a_pair >/dev/null &
    eventually sees host1 why '.jobs[0].summary | test("^ranks wait, and nothing is known of 2 of its 4 ranks")'
}

[[ $MODE == watch ]] || unset -f test_no_rank_is_blamed_for_those_that_no_node_reports
run_in_labs "$@"
