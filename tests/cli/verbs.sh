#!/bin/bash
# What all verbs have in common. The list comes from --help, so a new verb is checked too.
# shellcheck disable=SC2016 # jq expands its own variables
# shellcheck source-path=SCRIPTDIR source=cluster.sh
source "${0%/*}/cluster.sh"

readonly ESCAPE=$'\e'

list_verbs() {
    mapfile -t verbs < <(collctl --help | sed -n '/^Verbs/,/^$/s/^  \([a-z-]*\) .*/\1/p')
    ((${#verbs[@]} >= 20)) || fail "--help lists only ${verbs[*]}"
}

# Sets `words` to a verb and its required arguments.
complete_verb() {
    case $1 in
    history | abort | summary) words=("$1" "$job") ;;
    trace) words=(trace "$job" -o trace.json -n 2) ;;
    explain) words=(explain bcast) ;;
    tune) words=(tune --collective bcast --max-size 64K --time 1s) ;;
    wait-ready) words=(wait-ready --timeout 0) ;;
    keygen) words=(keygen "key$SRANDOM") ;;
    firewall | doctor) words=("$1" --config /dev/null) ;;
    run) words=(run -n 1 -- true) ;;
    *) words=("$1") ;;
    esac
}

start_job() {
    start_rank 0 0/2 repeat=10
    start_rank 1 1/2 repeat=10
    eventually finds '.state == "running"'
}

test_every_verb_has_help_with_an_example() {
    list_verbs
    for verb in "${verbs[@]}"; do
        exits 0 collctl "$verb" --help
        has out "^Usage: collctl .*$verb"
        has out "^ +--json "
        has <(sed -n '/^Example:$/,$p' out) "^  .*collctl $verb"
    done
}

test_every_verb_exits_2_on_bad_usage() {
    list_verbs
    for verb in "${verbs[@]}"; do
        refuses --nonsense "$verb" --nonsense
    done
}

test_every_verb_that_needs_a_daemon_exits_3_without_one() {
    list_verbs
    for verb in "${verbs[@]}"; do
        complete_verb "$verb"
        case $verb in
        keygen | firewall | run) exits 0 collctl "${words[@]}" ;;
        *) exits 3 collctl "${words[@]}" && has <(cat out err) "$COLLD_SOCKET" ;;
        esac
    done
}

test_every_verb_that_needs_a_group_exits_4_without_it() {
    start_daemon
    exits 4 collctl why "$job"
    exits 4 collctl stragglers "$job"
    for verb in history abort trace; do
        complete_verb $verb
        exits 4 collctl "${words[@]}"
    done
}

test_every_verb_exits_5_at_a_socket_that_is_closed_to_the_user() {
    find_another_user
    start_daemon
    chmod 600 "$COLLD_SOCKET"
    list_verbs
    for verb in "${verbs[@]}"; do
        complete_verb "$verb"
        [[ $verb == @(keygen|firewall) ]] || exits 5 "${nobody[@]}" "$COLLCTL" "${words[@]}"
    done
}

test_every_verb_prints_json_and_no_escapes_into_a_pipe() {
    start_nodes 2
    list_verbs
    for verb in "${verbs[@]}"; do
        for form in --json "--socket=$COLLD_SOCKET"; do
            job=$verb$SRANDOM
            [[ $verb != @(history|abort|trace|top|why|stragglers|groups|jobs|summary) ]] || start_job
            complete_verb "$verb"
            TERM=xterm exits 0 collctl "$form" "${words[@]}"
            ! grep -q "$ESCAPE" out err || fail "$verb writes escapes"
            [[ $form != --json ]] || json --slurp 'length == 1 and (.[0] | type == "object" or type == "array")'
            collctl abort "$job" &>/dev/null || true
        done
    done
}

test_colour_needs_a_terminal_and_no_refusal() {
    start_nodes 2
    start_job
    for verb in status peers groups doctor "top -n 1"; do
        read -ra words <<<"$verb"
        on_terminal "$COLLCTL" "${words[@]}"
        has screen "$ESCAPE\[32m"
        NO_COLOR=1 on_terminal "$COLLCTL" "${words[@]}"
        exits 1 grep -E "$ESCAPE\[[0-9;]*m" screen
        TERMINAL=dumb on_terminal "$COLLCTL" "${words[@]}"
        exits 1 grep "$ESCAPE" screen
    done
}

test_long_work_shows_progress_on_a_terminal() {
    exits 3 on_terminal "$COLLCTL" wait-ready --timeout 1s
    has screen "waiting for the daemon"
    start_nodes 2
    start_job
    on_terminal "$COLLCTL" trace "$job" -o trace.json -n 2
    has screen "tracing: "
}

run_tests
