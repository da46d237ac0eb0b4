#!/bin/bash
# collctl algorithms and collctl explain.
# shellcheck disable=SC2016 # jq expands its own variables
# shellcheck source-path=SCRIPTDIR source=harness.sh
source "${0%/*}/harness.sh"

explain() {
    exits 0 collctl explain "$@"
}

test_algorithms_are_listed_with_their_settings() {
    start_daemon
    exits 0 collctl algorithms
    has out '^COLLECTIVE +ALGORITHM +RADIX +WINDOW +RULE-ONLY +SUMMARY'
    has out '^bcast +knomial +yes +no +no +[a-z]'
    has out '^allreduce +sliding_window +no +yes +yes +[a-z]'
    exits 0 collctl algorithms AllGatherV --json
    json 'all(.collective == "allgatherv")'
    json 'any(.algorithm == "bruck" and .uses_radix and .uses_window == false and .rule_only == false)'
}

test_a_large_call_is_shown_with_its_choice_its_rivals_and_its_steps() {
    start_daemon
    explain allreduce 1M --nodes 6
    has out '^Segments +[0-9]+'
    has out '^Predicted time +[0-9.]+[um]s'
    has out '^Reason +the model predicts that it is the fastest'
    has out '^ring +[0-9.]+[um]s '
    has out '^agreement +cannot carry'
    has out 'agreement .* comes first'
    has out '^ +[0-9]+ +reduce +data\[[0-9]+, [0-9]+\] +[0-9,-]+ .*scratch\[[0-9]+, [0-9]+\]'
}

test_the_reason_gives_the_runner_up_and_its_margin() {
    start_daemon
    explain allreduce 1M --nodes 6 --json
    json '. as $call | [.candidates[] | select(.note == "")] as [$first, $second]
        | (.reason | capture("; (?<name>\\w+) would take (?<percent>[0-9.]+)% longer")) as $said
        | $first.algorithm == $call.algorithm and $first.seconds == $call.seconds and $said.name == $second.algorithm
          and (($said.percent | tonumber) - 100 * ($second.seconds / $first.seconds - 1) | fabs) < 0.06'
    json --argjson all "$(collctl algorithms allreduce --json)" \
        '(.candidates | map(.algorithm) | sort) == ($all | map(.algorithm) | sort)'
    json '[.candidates[].seconds | numbers] | . == sort'
}

test_the_rule_that_decides_a_call_is_named() {
    printf '[rule big rings]\ncollective = allreduce\nsize = 1M-\nnodes = 4\nalgorithm = ring\ndepth = 3\n' >colld.conf
    CONFIG=colld.conf start_daemon
    explain allreduce 64M --nodes 4
    has out '^Reason +rule "big rings" names it; rules set its depth'
    explain allreduce 64M --nodes 4 --json
    json '[.rule, .algorithm, .depth] == ["big rings", "ring", 3]'
    explain allreduce 512K --nodes 4 --json
    json '.rule == null'
    explain allreduce 64M --nodes 5 --json
    json '.rule == null'
}

test_a_rule_for_the_agreement_is_said_to_be_passed_over_by_a_call_that_cannot_piggyback() {
    printf '[rule %s]\nnodes = %s\nalgorithm = %s\n' first 2 ring small any agreement last 3 ring >colld.conf
    CONFIG=colld.conf start_daemon
    explain allreduce 1M --nodes 4
    has out '^Reason +the model .*; rule "small" was passed over, since agreement cannot carry this much'
    explain allreduce 1M --nodes 3
    has out '^Reason +rule "last" names it; rule "small" was passed over'
    explain allreduce 1M --nodes 2
    has out '^Reason +rule "first" names it *$'
    explain allreduce 8 --nodes 4
    has out '^Reason +rule "small" names it *$'
}

test_a_size_of_zero_is_shown() {
    start_daemon
    explain allreduce 0 --nodes 2
    has out '^Size +0B'
}

test_settings_that_do_not_apply_are_left_out() {
    start_daemon
    explain allreduce --nodes 4 64M --algorithm ring --json
    json '.algorithm == "ring" and [.radix, .window, .root] == [null, null, null] and .depth > 0'
    json '.size == 67108864 and .segments * .segment_bytes == .size and (.reason | test("asked for"))'
    json '.segment_bytes as $bytes | .candidates[] | select(.algorithm == "ring")
        | [.rounds, .messages, .bytes] == [6, 6, 1.5 * $bytes]'
    explain allreduce 64M --nodes 4 --algorithm ring
    ! grep -Eq '^(Radix|Window|Root)' out || fail "shown: $(cat out)"
}

test_a_small_call_piggybacks_on_the_agreement() {
    start_daemon
    explain allreduce 8 --nodes 2 --node 1 --json
    json '.algorithm == "agreement" and .radix == .agreement_radix and .segments == null'
    json '.steps | map([.kind, .peer, .span.length, .after])
        == [["send", 0, 8, []], ["receive", 0, 8, []], ["reduce", null, 8, [0, 1]], ["join", null, null, [0, 1, 2]]]'
    json '.steps[2].sources | map(.buffer) == ["scratch", "data"]'
    explain barrier --nodes 2
    has out 'The agreement is the whole call'
}

test_the_root_sends_and_gets_credits_back() {
    start_daemon
    explain bcast 1K --nodes 2 --root 1 --node 1 --algorithm knomial
    has out "^Root's node +1"
    has out '^ +0 +send +0 +data\[0, 1024\] *$'
    has out '^ +1 +receive +0 +yes *$'
}

test_ranks_on_a_node_multiply_the_blocks_of_an_alltoall() {
    start_daemon
    explain alltoall 4K --nodes 4 --ranks-per-node 8 --node 1 --algorithm pairwise --json
    json '[.steps[] | select(.kind == "receive") | [.peer, .span.buffer, .span.offset, .span.length]] | sort
        == [[0, "result", 0, 8192], [2, "result", 8192, 8192], [3, "result", 16384, 8192]]'
}

test_in_every_algorithm_what_one_node_sends_another_receives() {
    local collective algorithm size node
    start_daemon
    collctl algorithms --json | jq -r '.[] | "\(.collective) \(.algorithm)"' >all
    has all '^exscan '
    while read -r collective algorithm; do
        [[ $algorithm == agreement ]] && size=600 || size=1M
        for node in 0 1 2 3 4; do
            collctl explain "$collective" $size --nodes 5 --node $node --root 3 --algorithm "$algorithm" --json
        done
    done <all >calls
    jq -s 'def moved(kinds; ends): [.[] | .node as $node | .steps[] | select(.kind | IN(kinds))
                                    | [([$node, .peer] | ends), .span.length]] | sort;
        group_by([.collective, .algorithm])
        | map(select(any(.steps == []) or moved("send", "put", "get"; .) != moved("receive", "expose"; reverse))
              | .[0] | [.collective, .algorithm])' calls >out
    json '. == []'
}

test_a_long_schedule_is_cut_short_and_says_by_how_much() {
    start_daemon
    explain alltoall 1T --nodes 16384 --algorithm pairwise --json
    json '(.steps | length) == 256 and .steps_left_out == 3 * 16383 - 256'
    explain alltoall 1T --nodes 16384 --algorithm pairwise
    has out "^and $((3 * 16383 - 256)) more"
    explain allreduce --nodes 100 --algorithm sliding_window --json
    json '.steps[] | select(.kind == "reduce") | [(.sources | length), .sources_left_out] == [16, 84]'
    explain alltoall 1M --nodes 16384 --algorithm bruck --json
    json '[.steps[].sources[]] | length == 512'
}

test_one_node_has_no_exchange() {
    start_daemon
    explain allreduce
    has out 'no exchange'
    explain allreduce --json
    json '.nodes == 1 and .algorithm == null and .candidates == [] and .steps == []'
}

test_the_nodes_are_the_clusters_by_default() {
    exits 0 collctl run -n 3 --nodes 3 -- "$COLLCTL" explain bcast --json
    json -s 'map(.nodes) == [3, 3, 3]'
}

test_a_call_that_cannot_be_explained_exits_2() {
    start_daemon
    refuses 'unknown collective "sum"; .*barrier, .*alltoallv' explain sum
    refuses 'unknown collective "sum"' algorithms sum
    refuses 'bcast has no algorithm "ring"; .*knomial, .*double_tree' explain bcast --algorithm ring
    refuses 'too long' explain bcast --algorithm "$(printf '%05000d' 0)"
    refuses 'agreement cannot carry' explain bcast 1M --nodes 2 --algorithm agreement
    refuses 'at most 16384 nodes' explain bcast --nodes 16385
    refuses 'up to 1T' explain bcast 1025G --nodes 2
    refuses 'a group has 1 to' explain alltoall --nodes 16384 --ranks-per-node 2147483647
    refuses 'no node 4 among 4' explain bcast --nodes 4 --node 4
    refuses 'no node 9 among 4' explain bcast --nodes 4 --root 9
}

run_tests
