#!/bin/bash
# collctl why, and the journal's report of a stall.
# shellcheck disable=SC2016 # jq expands its own variables
# shellcheck source-path=SCRIPTDIR source=cluster.sh
source "${0%/*}/cluster.sh"

test_why_names_a_rank_that_never_calls_from_any_node() {
    start_nodes 3
    start_rank 0 0/3 barrier allreduce=1024
    start_rank 1 1/3 barrier allreduce=1024
    start_rank 1 2/3 barrier $STAY
    eventually finds '.state == "stuck" and .call.number == 2 and (.awaited | length) == 1'
    for node in 0 1 2; do
        exits 1 collctl --socket $node.sock why
        has out '^group "train" of [^ ]+: allreduce #2 \(1024 float32, SUM\) has been stuck for [0-9.]+ s, '
        says out "for rank 2 (pid ${pids[2]} on ${nodes[1]}), which has not arrived (its last call was barrier #1"
        has out 'its process is (sleeping|running)\)$'
    done
    exits 1 collctl why train --json
    json '.groups[0].call | [.collective, .count, .type, .op, .root] == ["allreduce", 1024, "float32", "SUM", null]'
    json ".groups[0].awaited | map([.rank, .pid, .node, .reason, .calls[0].collective]) ==
        [[2, ${pids[2]}, \"${nodes[1]}\", \"not arrived\", \"barrier\"]]"
    json '.silent == [] and .groups[0].missing == [] and .groups[0].waited_ms >= 1000'
}

test_two_groups_in_opposite_orders_are_a_deadlock() {
    start_nodes 2
    start_rank 0 0/2 join=evaluate barrier meet
    start_rank 1 1/2 join=evaluate meet barrier
    eventually answers why '.jobs[0].state == "deadlocked"'
    exits 1 collctl why train
    head -n 1 out >first
    says first 'a deadlock: rank 0 is in barrier #1 in group "train", waiting for rank 1;'
    says first 'rank 1 is in barrier #1 in group "evaluate", waiting for rank 0'
    has out '^  rank 1 last made a call (in [a-z_]+, )?at .*scripted_rank.c:[0-9]+$'
}

test_opposite_orders_are_no_deadlock_if_another_thread_may_call() {
    start_nodes 2
    start_rank 0 0/2 join=evaluate helper=go barrier
    start_rank 1 1/2 join=evaluate meet barrier
    eventually answers why '.jobs[0] | .state == "stuck" and (.summary | startswith("ranks wait for one another"))'
    touch go
    ends 0 "${pids[1]}"
}

test_two_receives_are_a_deadlock() {
    start_nodes 2
    start_rank 0 0/2 recv=1
    start_rank 1 1/2 recv=0
    eventually answers why '.jobs[0].summary | startswith("a deadlock: rank 0 is in recv from rank 1 (tag 7)")'
}

test_a_summary_adds_up_a_job_that_has_ended() {
    start_nodes 2
    for _ in 1 2; do
        start_rank 0 0/2 burst=3000 barrier err
        start_rank 1 1/2 burst=3000 delay=500 barrier err
        ends 0 "${pids[0]}"
        ends 0 "${pids[1]}"
        eventually answers jobs '.jobs == []'
    done
    exits 0 collctl summary train --json
    json '.jobs | map([.ranks, .nodes, .calls, .bytes, .errors, .stragglers[0].rank]) == [[2, 2, 6002, 48000, 2, 1]]'
    json '.jobs[0] | .daemon_cpu_ns > 1e6 and .collective_ns > 4e8 and .slurm_job == null'
    exits 0 collctl summary train
    has out '^calls, of all ranks:? +6002$'
    exits 4 collctl summary other
}

# At this rate few calls are timed.
test_a_long_wait_counts_even_right_after_a_burst() {
    start_nodes 1
    start_rank 0 0/2 burst=1000 barrier burst=1000 barrier
    start_rank 0 1/2 burst=1000 delay=400 barrier burst=1000 delay=400 barrier
    ends 0 "${pids[0]}"
    ends 0 "${pids[1]}"
    eventually answers jobs '.jobs == []'
    exits 0 collctl summary train --json
    json '.jobs[0].collective_ns > 3e8'
}

# stop_in_mid_call NODE STEP: each rank takes STEP twice. Rank 1, on NODE, is stopped in the call before rank 0 makes
# it.
stop_in_mid_call() {
    start_nodes 2
    start_rank 0 0/2 await=go "$2" "$2"
    start_rank "$1" 1/2 "$2" "$2"
    eventually finds '.call.number == 1'
    kill -STOP "${pids[1]}"
    touch go
}

blames_the_stopped_rank() {
    stop_in_mid_call "$1" allreduce=2000000
    eventually finds '.state == "stuck" and (.awaited | map([.rank, .reason])) == [[1, "stopped in mid-call"]]'
    exits 1 collctl why train
    says out "allreduce #1 (2000000 float32, SUM) has been stuck"
    says out "rank 1 (pid ${pids[1]} on ${nodes[$1]}), which has stopped in mid-call"
    says out "its process is stopped"
    exits 0 collctl stragglers train --json
    json '.groups[0].ranks | map(select(.rank == 1))[0].lateness_ms >= 1000'
    kill -CONT "${pids[1]}"
    ends 0 "${pids[0]}"
    ends 0 "${pids[1]}"
    exits 0 collctl stragglers train --json
    json '.groups[0].ranks | map(select(.rank == 1))[0].lateness_ms >= 1000'
}

test_why_names_a_rank_stopped_in_a_large_call_on_the_same_node() {
    blames_the_stopped_rank 0
}

test_why_names_a_rank_stopped_in_a_large_call_on_another_node() {
    blames_the_stopped_rank 1
}

test_why_names_the_next_call_when_a_stopped_rank_holds_up_only_that() {
    stop_in_mid_call 0 barrier
    eventually finds '.state == "stuck" and .call.number == 2 and (.awaited | map([.rank, .process])) == [[1, "stopped"]]'
}

test_why_lists_many_late_ranks_in_a_table() {
    start_nodes 1
    start_rank 0 0/7 bcast=4
    for rank in {1..6}; do
        start_rank 0 "$rank/7" $STAY
    done
    eventually finds '.state == "stuck" and .call.root == 4'
    exits 1 collctl why
    has out 'bcast #1 \(3 int64, root 4\).*it has made no call.*, and for rank 5, rank 6$'
    has out "^ +6 +${nodes[0]} +${pids[6]} +0 +(sleeping|running)"
}

test_why_says_who_has_come_to_a_join_and_who_has_not() {
    start_nodes 3
    start_rank 0 0/40
    start_rank 1 2/40
    eventually finds '.state == "stuck" and (.ranks | length) == 2'
    exits 1 collctl why
    has out 'the join has waited [0-9.]+ s for rank 1, rank 3, .* rank 13 and 26 more; rank 0, rank 2 have come$'
    exits 1 collctl why --json
    json ".groups[0] | .missing == [1, range(3; 40)] and (.ranks | map(.pid)) == [${pids[0]}, ${pids[2]}]"
}

test_why_follows_a_group_through_its_shrink() {
    start_nodes 2
    start_rank 0 0/3 await=lost shrink $STAY
    start_rank 1 1/3 await=go shrink $STAY
    start_rank 1 2/3 $STAY
    eventually finds '.state == "running" and .missing == []'
    kill -KILL "${pids[2]}"
    eventually finds '.state == "broken"'
    touch lost
    eventually finds '.missing == [1, 2]'
    exits 1 collctl why train
    has out "the shrink has waited .* for rank 1 \(pid ${pids[1]} on ${nodes[1]}\), whose process is .*; rank 0 has come$"
    touch go
    eventually answers why '.groups | map([.state, .size]) == [["running", 2]]'
    exits 0 collctl history train --json
    json '.groups | map([.state, .size]) == [["running", 2], ["broken", 3]]'

    kill -KILL "${pids[0]}" "${pids[1]}"
    eventually finds '.size == 2 and .ended_ms != null'
    exits 1 collctl why train
    says out "rank 2 (pid ${pids[2]} on ${nodes[1]}) has died"
}

test_why_finds_nothing_stuck_in_a_healthy_group_and_gives_the_cause_of_a_broken_one() {
    start_nodes 2
    exits 0 collctl why
    holds out "no groups, so nothing is stuck"
    start_rank 0 0/2 barrier $STAY
    start_rank 1 1/2 barrier $STAY
    eventually finds '.call == null and (.ranks | map(.posted)) == [1, 1]'
    exits 0 collctl why
    has out ': nothing is stuck: no rank waits in a call$'

    kill -KILL "${pids[0]}"
    eventually finds '.state == "broken"'
    exits 1 collctl why
    says out "it is broken: rank 0 (pid ${pids[0]} on ${nodes[0]})"
}

test_a_frozen_daemon_is_named_and_is_heard_again_once_it_thaws() {
    start_nodes 3
    start_rank 0 0/2 barrier await=go barrier $STAY
    start_rank 1 1/2 barrier await=go barrier $STAY
    eventually finds '.call == null and (.ranks | map(.posted)) == [1, 1]'
    kill -STOP "${daemons[1]}"
    # Enough missed deadlines that it is no longer asked.
    local askers=() asker
    for asker in {1..8}; do
        collctl why >"unknown$asker" 2>&1 &
        askers+=($!)
    done
    for asker in "${askers[@]}"; do
        ends 1 "$asker"
    done
    says unknown1 "no rank waits in a call; nothing is known of rank 1; node ${nodes[1]} does not answer"

    touch go
    eventually finds '.state == "stuck"'
    exits 1 collctl why train --json
    json ".groups[0].missing == [1] and (.silent | map(.node)) == [\"${nodes[1]}\"]"
    says err "node ${nodes[1]} does not answer"
    kill -CONT "${daemons[1]}"
    eventually finds '.state == "running" and .missing == []'
}

test_a_dead_node_fails_only_inquiries_that_it_could_have_answered() {
    start_nodes 2
    kill -KILL "${daemons[0]}"
    start_rank 1 0/1 $STAY
    eventually finds '.state == "running"'
    exits 0 collctl why train
    says err "node ${nodes[0]} does not answer"
    exits 0 collctl why
    exits 4 collctl why other
    says err 'there is no job or group "other" on the nodes that answer'
}

test_the_journal_of_each_of_its_nodes_tells_once_of_each_stuck_call() {
    start_nodes 4 "stall_report = 500ms"
    start_rank 0 0/3 await=go barrier $STAY
    start_rank 1 1/3 barrier bcast=1
    start_rank 2 2/3 barrier bcast=1
    for node in 0 1 2; do
        eventually reported $node 1
        has $node.log "warning: group \"train\" of user $EUID: barrier #1 has been stuck"
        says $node.log "rank 0 (pid ${pids[0]} on ${nodes[0]}), which has not arrived"
    done
    eventually finds '.waited_ms > 2000'
    touch go
    for node in 0 1 2; do
        eventually grep -q 'bcast #2 (3 int64, root 1) has been stuck' $node.log
        reported $node 2 || fail "$(cat $node.log)"
    done
    reported 3 0
}

test_why_and_the_journal_name_the_peer_that_a_message_waits_for() {
    start_nodes 2 "stall_report = 500ms"
    start_rank 0 0/3 recv=2 send=1 $STAY
    start_rank 0 1/3 recv=-1 $STAY
    start_rank 1 2/3 await=go send=0 $STAY
    eventually finds '.state == "stuck" and (.ranks | map(.message.peer)) == [2, null, null] and .ranks[1].message.tag == 7'
    exits 1 collctl why train
    has out "rank 0's recv \(3 float32, tag 7\) has .* for rank 2 \(pid ${pids[2]} on ${nodes[1]}\), whose process is"
    has out "rank 1's recv \(tag 7\) has .* for any rank"
    eventually finds '.waited_ms > 2000'
    for node in 0 1; do
        reported $node 1 || fail "$(cat $node.log)"
    done

    touch go
    eventually finds '.state == "running" and .call == null'
    exits 0 collctl groups --json
    json 'map(.name) == ["train"]'
    exits 0 collctl --socket 0.sock metrics
    has out '^colld_calls_total.*collective="recv"\} 2$'
}

test_the_journal_tells_of_a_join_that_is_stuck_and_of_its_failure() {
    start_nodes 1 "stall_report = 500ms"
    COLLD_TIMEOUT=2s start_rank 0 0/2
    ends 1 "${pids[0]}"
    says 0.log "rank 0 (pid ${pids[0]} on ${nodes[0]}) has been stuck in the join"
    says 0.log "cannot form: timed out with 1 of 2 ranks: rank 1 never joined"
}

test_the_journal_is_told_nothing_with_a_stall_report_of_never() {
    start_nodes 1 "stall_report = never"
    start_rank 0 0/2 barrier
    start_rank 0 1/2 $STAY
    eventually finds '.state == "stuck" and .call != null'
    reported 0 0
}

test_a_reload_that_shortens_stall_report_applies_to_a_call_that_is_stuck_already() {
    start_nodes 1 "stall_report = 1h"
    start_rank 0 0/2 barrier
    start_rank 0 1/2 $STAY
    eventually finds '.state == "stuck" and .call != null'
    sed -i 's/= 1h/= 200ms/' colld.conf
    exits 0 collctl reload
    eventually reported 0 1
}

run_tests
