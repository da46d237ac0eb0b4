#!/bin/bash
# collctl top.
# shellcheck disable=SC2016 # jq expands its own variables
# shellcheck source-path=SCRIPTDIR source=cluster.sh
source "${0%/*}/cluster.sh"

test_frames_show_rates_latency_and_the_straggler_from_any_node() {
    start_nodes 3
    start_rank 0 0/2 repeat=0
    start_rank 1 1/2 repeat=50
    eventually finds '.ranks[0].posted > 2'
    exits 0 collctl top -n 2 --json
    json --slurp 'length == 2 and .[0].seconds == null and .[1].seconds >= 1'
    json --slurp '.[1].groups[0] | .name == "train" and .size == 2 and .straggler == 1 and .latency_seconds > 0'
    json --slurp '.[1].groups[0] | .calls_per_second > 0 and (.bytes_per_second / .calls_per_second | round) == 8000'
    json --slurp '(.[1].groups[0].calls_per_second * .[1].seconds - .[1].groups[0].calls + .[0].groups[0].calls | fabs) < 1.01'

    exits 0 collctl top
    lines out 3
    has out "^train +[^ ]+ +running +2 +[0-9.]+/s +[0-9.]+k?B/s +[0-9.]+[um]?s +1 +[0-9]+% +${nodes[1]}"
}

test_a_group_that_rests_has_no_rate_and_one_that_has_ended_no_row() {
    start_nodes 1
    job=brief start_rank 0 0/1 barrier
    ends 0 $!
    start_rank 0 0/1 burst=100 $STAY
    eventually answers groups 'map(.calls) == [100]'
    exits 0 collctl top -n 2 --interval 50ms --json
    json --slurp 'map(.groups | map([.calls, .calls_per_second > 0, .latency_seconds > 0])) == [[[100, true, true]], [[100, false, false]]]'
}

test_it_outlives_its_daemon() {
    start_nodes 1
    "$COLLCTL" top -n 100000 --interval 50ms >frames 2>complaints &
    local top=$!
    eventually grep -q "0 groups" frames
    stop_node 0
    eventually grep -q "waiting for it" complaints
    start_node 0
    collctl wait-ready
    start_rank 0 0/1 $STAY
    eventually grep -q "^train " frames
    kill $top
    ends 0 $top
    lines complaints 1
}

test_on_a_terminal_it_redraws_until_q() {
    start_nodes 1
    : >screen
    on_terminal "$COLLCTL" top --interval 50ms < <(eventually awk '/q quits/ {n++} END {exit n < 3}' screen && printf q)
    has screen $'\e\\[H'
}

test_other_users_see_only_their_own() {
    find_another_user
    start_nodes 1
    start_rank 0 0/1 $STAY
    eventually finds '.state == "running"'
    exits 0 "${nobody[@]}" "$COLLCTL" top --json
    json '.groups == []'
    exits 5 "${nobody[@]}" "$COLLCTL" top --user 0
    refuses "50ms or more" top --interval 0
}

run_tests
