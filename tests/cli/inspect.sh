#!/bin/bash
# The verbs that ask a daemon, as tables and as JSON.
# shellcheck disable=SC2016 # the ranks' shells and jq expand their own variables
# shellcheck source-path=SCRIPTDIR source=harness.sh
source "${0%/*}/harness.sh"

# start_rank GROUP RANK SIZE
start_rank() {
    COLLD_JOB=$1 COLLD_RANK=$2 COLLD_SIZE=$3 "$RANK" stay >>sums &
}

# Two daemons, with a group of four ranks over both. COLLD_SOCKET is the first one's.
start_cluster() {
    "$COLLCTL" run -n 4 --nodes 2 -- sh -c 'echo "$COLLD_SOCKET" >socket$COLLD_RANK; exec "$RANK" stay' >sums &
    eventually lines sums 4
    COLLD_SOCKET=$(<socket0)
}

test_status_is_the_default_verb() {
    start_daemon
    exits 0 collctl
    has out '^Node +solo *$'
    has out "^PID +$daemon *$"
    has out '^Lending +yes *$'
    exits 0 collctl --json
    json ".node == \"solo\" and .pid == $daemon and .lending == true and .nodes == 1 and .clients == 0"
}

test_options_may_stand_on_either_side_of_the_verb() {
    start_daemon
    COLLD_SOCKET=absent.sock
    exits 0 collctl --socket colld.sock --json status
    json ".pid == $daemon"
    exits 0 collctl status --socket=colld.sock --json
    json ".pid == $daemon"
}

test_empty_lists_say_so() {
    start_daemon
    for verb in peers groups clients; do
        exits 0 collctl "$verb"
        holds out "no $verb"
        exits 0 collctl "$verb" --json
        holds out "[]"
    done
}

test_a_running_group_and_its_clients_are_listed() {
    start_daemon
    start_rank train 0 2
    start_rank train 1 2
    eventually lines sums 2

    exits 0 collctl groups
    has out '^NAME +USER +GENERATION +STATE +SIZE +NODES +RANKS +CALLS +AGE +CAUSE'
    has out "^train +[^ ]+ +[0-9a-f]{16} +running +2 +1 +0-1 +1 +[0-9]+s"
    exits 0 collctl groups --json
    json "map([.name, .uid, .state, .size, .ranks, .calls]) == [[\"train\", $EUID, \"running\", 2, [0, 1], 1]]"
    json '.[0].generation | test("^[0-9a-f]{16}$")'

    exits 0 collctl clients
    has out "^ *$! +[^ ]+ +1 +[0-9]+ +[0-9.]+[KMG] +cli-rank"
    exits 0 collctl clients --json
    json "length == 2 and any(.pid == $!) and all(.command == \"cli-rank\" and .region_bytes > 0)"
}

test_ranks_are_shown_as_ranges() {
    start_daemon
    for rank in 7 0 2 1 4 8; do
        start_rank sparse "$rank" 10
    done
    eventually answers groups '.[0].ranks == [0, 1, 2, 4, 7, 8]'
    exits 0 collctl groups
    has out '^sparse .* joining +10 +0 +0-2,4,7-8 '
}

test_a_name_with_quotes_and_utf8_stays_text() {
    local name='é "日本" \ %s $(x)'
    start_daemon
    start_rank "$name" 0 1
    eventually lines sums 1
    exits 0 collctl groups --json
    json --arg name "$name" '.[0].name == $name'
    LC_ALL=C exits 0 collctl groups
    has out '^é "日本" \\ %s \$\(x\) '
}

test_a_command_name_with_control_bytes_breaks_no_table() {
    start_daemon
    ln -s "$RANK" $'a\e[2J\n\xff'
    RANK=./$'a\e[2J\n\xff' start_rank plain 0 1
    eventually lines sums 1
    exits 0 collctl clients
    lines out 2
    exits 1 env LC_ALL=C grep '[^ -~]' <(collctl clients)
    exits 0 collctl clients --json
    json 'length == 1'
}

test_peers_of_a_cluster_are_listed() {
    start_cluster
    exits 0 collctl status --json
    json '.nodes == 2 and .peers_connected == 1 and .peers_unreachable == 0'
    exits 0 collctl peers
    has out '^127.0.0.1:[0-9]+ +127.0.0.1:[0-9]+ +connected +tcp +1'
    exits 0 collctl peers --json
    json 'map([.state, .groups, .error]) == [["connected", 1, ""]]'
    exits 0 collctl groups --json --socket "$(<socket3)"
    json 'map([.nodes, .ranks]) == [[2, [2, 3]]]'
}

test_verbose_peers_add_the_endpoints_and_the_thresholds() {
    start_cluster
    eventually answers peers '.[0].links | length > 0'
    exits 0 collctl peers --json
    json '.[0] | [.links, .stripe_bytes, .rendezvous_bytes | type] == ["array", "number", "number"]'
    local links
    links=$(jq '.[0].links | length' out)
    exits 0 collctl peers
    lines out 2
    for flag in -v --verbose; do
        exits 0 collctl peers "$flag"
        has out '^NODE +WORKER +PEER-WORKER '
        has out '^Striped from +[0-9.]+[BKMG]'
        has out '^Rendezvous from +(never|[0-9.]+[BKMG])'
        holds <(grep -Ec ' [0-9]+% ' out) "$links"
    done
}

test_an_unreachable_peer_makes_status_fail() {
    start_cluster
    kill -KILL "$(collctl --json --socket "$(<socket3)" | jq .pid)"
    eventually answers peers '.[0].state == "unreachable" and .[0].error != ""'
    exits 1 collctl status
    has out '^Peers unreachable +1'
    has err 'collctl peers'
    exits 0 collctl wait-ready
    eventually answers groups '.[0].state == "broken" and .[0].cause != ""'
}

test_wait_ready_waits_for_a_socket_that_is_not_there_yet() {
    "$COLLCTL" wait-ready --json >out &
    local waiter=$!
    start_daemon
    ends 0 $waiter
    json ".pid == $daemon"
    exits 0 collctl wait-ready --timeout 0
    holds out ""
}

test_a_frozen_daemon_is_reported_and_not_waited_for() {
    start_daemon
    kill -STOP "$daemon"
    "$COLLCTL" run -n 1 -- true &
    local run=$!
    "$COLLCTL" wait-ready --timeout 100ms &
    exits 3 collctl status
    has err "does not answer"
    ends 3 $!
    ends 3 $run
}

run_tests
