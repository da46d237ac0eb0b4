#!/bin/bash
# status and peers, which ask every node.
# shellcheck disable=SC2016 # jq expands its own variables
# shellcheck source-path=SCRIPTDIR source=cluster.sh
source "${0%/*}/cluster.sh"

test_an_idle_peer_is_asked_unless_the_answer_is_to_be_local() {
    start_nodes 3
    exits 0 collctl peers --local --json
    json 'map([.state, .version, .round_trip_ns]) == [["idle", null, null], ["idle", null, null]]'
    exits 0 collctl status --local --json
    json '.peers_connected == 0 and .cluster == null'

    exits 0 collctl peers --json
    json --arg version "$(collctl --version)" \
        'length == 2 and all(.state == "connected" and "collctl " + .version == $version and .round_trip_ns > 0)'
    exits 0 collctl peers
    has out "^${nodes[0]} .* connected +0 +[0-9.]+ +[0-9]+s +[0-9.]+[um]?s"
}

test_status_shows_every_node_and_what_runs_there() {
    start_nodes 3
    start_rank 0 0/1 barrier $STAY
    eventually finds '.state == "running"'
    exits 0 collctl status --json
    json ".cluster | map([.node, .state, .all_groups, .clients]) ==
        [[\"${nodes[2]}\", \"self\", 0, 0], [\"${nodes[0]}\", \"connected\", 1, 1], [\"${nodes[1]}\", \"connected\", 0, 0]]"
    json '.peers_connected == 2 and .groups == 0'
    exits 0 collctl status
    has out '^NODE +STATE +VERSION +UCX +UPTIME +GROUPS +CLIENTS +ROUND-TRIP'
}

test_a_node_that_is_down_or_frozen_is_unreachable_until_it_answers() {
    start_nodes 3
    stop_node 0
    exits 1 collctl status --json
    json '.cluster[1] | .state == "unreachable" and .error == "nothing listens there" and .uptime_ms == null'
    kill -STOP "${daemons[1]}"
    exits 1 collctl status --json
    json '.peers_unreachable == 2 and (.cluster[2].error | contains("frozen"))'

    kill -CONT "${daemons[1]}"
    start_node 0
    collctl wait-ready --socket 0.sock
    exits 0 collctl status
}

run_tests
