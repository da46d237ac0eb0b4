#!/bin/bash
# collctl history, stragglers and abort, and what they share with why: users and names.
# shellcheck disable=SC2016 # jq expands its own variables
# shellcheck source-path=SCRIPTDIR source=cluster.sh
source "${0%/*}/cluster.sh"

test_history_shows_the_last_calls_during_a_job_and_after_it_has_died() {
    start_nodes 3
    start_rank 0 0/2 barrier err allreduce=5 bcast=1 barrier
    start_rank 1 1/2 barrier err allreduce=5 bcast=1 $STAY
    eventually finds '.call.number == 5 and .ranks[1].calls[0].finished'
    for when in during after; do
        exits 0 collctl history train
        has out "^ +0 +${nodes[0]} +${pids[0]} +5 +barrier +[0-9.]+s +no"
        has out "^ +1 +${nodes[1]} +${pids[1]} +3 +allreduce +5 +float32 +SUM +[0-9.]+s +yes"
        exits 0 collctl history train --json
        json '.groups[0].ranks[1].calls | map([.number, .bad]) == [[1, false], [2, true], [3, false], [4, false]]'
        exits 0 collctl -n 2 history train --json
        json '.groups[0].ranks | map(.calls | map([.number, .root, .finished])) ==
            [[[4, 1, true], [5, null, false]], [[3, null, true], [4, 1, true]]]'
        [[ $when == after ]] || kill -KILL "${pids[1]}"
        eventually finds '.ended_ms > 100'
    done
    json '.groups[0] | .state == "broken" and .ranks[0].calls[1].age_ms >= .ended_ms'
    exits 1 collctl why train
    has out "it ended .* ago, broken: rank 1 \(pid ${pids[1]} "
    exits 0 collctl why
    exits 4 collctl abort train
}

test_history_shows_a_running_generation_and_then_the_last_that_ended() {
    start_nodes 1
    for count in 1 2; do
        start_rank 0 0/1 allreduce=$count
        ends 0 "${pids[0]}"
    done
    eventually answers groups 'length == 0'
    exits 0 collctl why train
    has out 'it ended .* ago: all its ranks have left$'
    start_rank 0 0/1 $STAY
    eventually finds '.state == "running"'
    exits 0 collctl history train --json
    json '.groups | map([.state, .ranks[0].calls[0].count]) == [["running", null], ["ended", 2]]'
    exits 0 collctl history train
    says out "rank 0 (pid ${pids[0]} on ${nodes[0]}) has made no call"
}

test_many_orderly_endings_push_out_one_another_but_not_a_failure() {
    start_nodes 1
    start_rank 0 0/1 $STAY
    eventually finds '.state == "running"'
    kill -KILL "${pids[0]}"
    eventually finds '.ended_ms != null'
    job=churner start_rank 0 0/1 churn=300
    ends 0 "${pids[0]}"
    exits 0 collctl history train
    exits 0 collctl history brief-299
    exits 4 collctl history brief-0
}

# tops_the_stragglers NODE: NODE is the slow rank's node.
tops_the_stragglers() {
    start_nodes 2
    start_rank 0 0/3 barrier barrier barrier await=go
    start_rank "$1" 1/3 await=late1 barrier await=late2 barrier barrier await=go
    start_rank 0 2/3 barrier barrier barrier await=go
    for call in 1 2; do
        eventually finds ".call.number == $call and .waited_ms > 600 and (.awaited | map(.rank)) == [1]"
        touch "late$call"
    done
    eventually finds '.ranks | all(.calls[0] | .number == 3 and .finished)'
    for when in during after; do
        exits 0 collctl stragglers train --json
        json '.groups[0] | .ranks[0].rank == 1 and .ranks[0].lateness_ms > 1000 and
            .ranks[0].lateness_ms <= .age_ms and .ranks[0].lateness_percent > .ranks[1].lateness_percent'
        exits 0 collctl stragglers
        has <(sed -n 3p out) "^ +1 +${nodes[$1]} +${pids[1]} +3 +[0-9.]+s +[0-9]+%"
        touch go
        eventually finds '.state == "ended"'
    done
}

test_a_slow_rank_tops_the_stragglers_on_one_node() {
    tops_the_stragglers 0
}

test_a_slow_rank_tops_the_stragglers_across_nodes() {
    tops_the_stragglers 1
}

test_abort_fails_a_group_on_every_node_and_no_other_group() {
    start_nodes 3
    job=other start_rank 0 0/2 await=go barrier
    job=other start_rank 1 1/2 barrier
    local others=("${pids[@]}")
    start_rank 0 0/2 barrier
    start_rank 1 1/2 await=go barrier
    eventually finds '.call != null and .missing == []'
    "$COLLCTL" abort train >out &
    local aborter=$!
    ends 0 $aborter
    has out '^aborted group "train" of '
    ends 1 "${pids[0]}"
    touch go
    ends 1 "${pids[1]}"
    holds <(grep -c "^aborted: .*user $EUID aborted the group with collctl (pid $aborter on ${nodes[2]})" errors) 2
    ends 0 "${others[0]}"
    ends 0 "${others[1]}"
}

test_abort_fails_the_ranks_that_wait_in_a_join() {
    start_nodes 2
    start_rank 0 0/3
    start_rank 1 1/3
    eventually finds '.missing == [2]'
    exits 0 collctl abort train --json
    json '.groups | map([.name, (.ranks | length)]) == [["train", 2]]'
    ends 1 "${pids[0]}"
    ends 1 "${pids[1]}"
    holds <(grep -c '^aborted: .*aborted the group with collctl' errors) 2
}

test_users_see_and_abort_only_their_own_groups() {
    local nobody
    find_another_user
    start_nodes 2
    start_rank 0 0/1 $STAY
    job=past start_rank 0 0/1
    eventually finds '.state == "running"'
    job=past eventually finds '.state == "ended"'
    for verb in why history stragglers abort; do
        exits 4 "${nobody[@]}" "$COLLCTL" "$verb" train
        exits 4 "${nobody[@]}" "$COLLCTL" "$verb" past
        exits 5 "${nobody[@]}" "$COLLCTL" "$verb" train --user root
    done
    exits 0 "${nobody[@]}" "$COLLCTL" stragglers --json
    json '.groups == []'

    user=("${nobody[@]}")
    start_rank 1 0/1 $STAY
    eventually answers why '.groups | map([.uid, .state]) == [[0, "running"], [65534, "running"]]'
    exits 2 collctl abort train
    says err "say whose, with --user"
    exits 0 collctl why --user 65534 --json
    json '.groups | map([.uid, .state]) == [[65534, "running"]]'
    exits 0 "${nobody[@]}" "$COLLCTL" abort train
    answers why '.groups | map(.state) == ["running", "broken"]'
    exits 0 collctl abort train --user root
    answers why '.groups | map(.state) == ["broken", "broken"]'

    job=theirs start_rank 0 0/1 $STAY
    job=theirs eventually finds '.state == "running"'
    exits 0 collctl abort theirs
    job=theirs finds '.cause | startswith("user 0 aborted")'
}

test_names_stay_text_in_messages_and_json_and_the_journal() {
    local names=("\"a\" 'b'" '%s%n%s%n' "back\\n\\\\slash\\" ' é 日本 $(x) ' '--json')
    start_nodes 2 "stall_report = 200ms"
    for job in "${names[@]}"; do
        start_rank 0 0/2 barrier
        start_rank 1 1/2 $STAY
    done
    eventually reported 1 ${#names[@]}
    for job in "${names[@]}"; do
        says 1.log "group \"$job\" of user $EUID: barrier #1"
        eventually finds '.state == "stuck"'
        for verb in history stragglers abort why; do
            LC_ALL=C collctl "$verb" -- "$job" >out || [[ $verb == why ]]
            says out "group \"$job\" of "
        done
        exits 0 collctl history --json -- "$job"
        json --arg name "x$job" '.groups | map("x" + .name) == [$name]'
    done
}

test_what_cannot_be_a_name_or_a_user_is_bad_usage() {
    start_daemon
    refuses 'needs a GROUP' abort
    refuses 'needs a GROUP' history
    refuses 'cannot be empty' why ''
    refuses 'no group can have that name' abort $'\e[2J'
    refuses 'no group can have that name' abort $'a\xe2\x80\xaeb'
    refuses 'no group can have that name' why "$(printf '%0256d' 0)"
    refuses 'no user "no such"' why --user 'no such'
    refuses 'from 1 to 1024, not "0"' history train -n 0
    refuses '--ranks belongs to run' history train --ranks 2
    refuses '-n belongs to top and history and trace and run' why -n 2
    exits 4 collctl stragglers train
}

run_tests
