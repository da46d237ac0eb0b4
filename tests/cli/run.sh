#!/bin/bash
# collctl run: what ranks are given, how a run ends, and that nothing outlives it.
# shellcheck disable=SC2016 # the ranks' shells expand their own variables
# shellcheck source-path=SCRIPTDIR source=harness.sh
source "${0%/*}/harness.sh"

# For a rank's shell: notes its own pid and its daemon's, a line each.
readonly NOTE_PIDS='echo $$ >>pids; "$COLLCTL" --json | jq .pid >>pids'

nothing_is_left() {
    local pid
    while read -r pid; do
        is_gone "$pid" || fail "pid $pid lives on"
    done <pids
    holds <(ls -A "$TMPDIR") ""
}

test_ranks_reduce_on_one_node_and_on_several() {
    exits 0 collctl run -n 3 -- "$RANK"
    holds out $'sum 3\nsum 3\nsum 3'
    holds err ""
    exits 0 collctl run -n 7 --nodes 3 -- "$RANK"
    holds <(uniq -c out) "      7 sum 21"
}

test_without_a_count_the_program_only_gets_a_daemon() {
    COLLD_JOB=mine exits 1 collctl run -- sh -c '"$COLLCTL" wait-ready >&2; echo "$COLLD_JOB ${COLLD_RANK-none}"; exit 3'
    holds out "mine none"
    has err 'ask it with "collctl --socket /.*/0.sock why"'
    has err '^collctl: sh \(pid [0-9]+\) exited with status 3'
}

test_ranks_are_placed_in_blocks() {
    exits 0 collctl run -n 5 --nodes 2 -- sh -c 'echo "$COLLD_RANK/$COLLD_SIZE ${COLLD_SOCKET##*/}"'
    holds <(sort out | xargs) "0/5 0.sock 1/5 0.sock 2/5 0.sock 3/5 1.sock 4/5 1.sock"
}

test_a_running_daemon_is_used_and_each_run_is_a_new_job() {
    start_daemon
    collctl run -n 2 -- printenv COLLD_JOB >names
    collctl run -n 2 -- printenv COLLD_JOB >>names
    holds <(sort -u names | wc -l) 2
    COLLD_SOCKET=absent.sock exits 0 collctl --socket colld.sock run -n 1 -- "$COLLCTL" --json
    json ".pid == $daemon"
}

test_nodes_and_no_lending_mean_private_daemons() {
    start_daemon
    exits 0 collctl run -n 1 --nodes 1 -- "$COLLCTL" --json
    json ".pid != $daemon and .lending"
    exits 0 collctl run -n 1 --no-lending -- "$COLLCTL" --json
    json ".pid != $daemon and .lending == false"
}

test_a_socket_that_was_asked_for_is_not_replaced_in_silence() {
    exits 0 collctl --socket typo.sock run -n 1 -- true
    has err 'no daemon at typo.sock; starting a private one'
}

test_words_after_the_program_are_its_own() {
    exits 0 collctl run -n 1 printf '%s,' --json -n '' --
    holds out "--json,-n,,--,"
}

test_only_rank_0_reads_the_input() {
    exits 0 collctl run -n 3 -- sh -c 'sed "s/^/$COLLD_RANK: /"' <<<hello
    holds out "0: hello"
}

test_the_directory_is_private_however_long_tmpdir_is() {
    TMPDIR+=/$(printf '%0100d' 0)
    mkdir "$TMPDIR"
    exits 0 collctl run -n 1 -- sh -c 'stat -c %a "${COLLD_SOCKET%/*}"'
    holds out 700
}

# daemons_are_apart [PREFIX...]: they share a network namespace, and the ranks stay outside it.
daemons_are_apart() {
    "$@" unshare --user --net true || "$@" unshare --net true || skip "this user may not make namespaces"
    exits 0 "$@" "$COLLCTL" run -n 2 --nodes 2 -- sh -c '"$RANK" >/dev/null &&
        readlink /proc/self/ns/net "/proc/$("$COLLCTL" --json | jq .pid)/ns/net"'
    holds err ""
    holds <(grep -cF "$(readlink /proc/self/ns/net)" out) 2
    holds <(sort -u out | wc -l) 2
}

test_daemons_have_a_network_of_their_own() {
    daemons_are_apart env
}

test_an_ordinary_users_daemons_do_too() {
    local nobody=(env)
    ((EUID != 0)) || find_another_user
    daemons_are_apart "${nobody[@]}"
}

test_without_a_namespace_the_run_works() {
    local forbid='echo 0 >/proc/sys/user/max_net_namespaces && exec "$@"'
    local confined=(unshare --user --map-root-user sh -c "$forbid" sh)
    "${confined[@]}" true || skip "this user may not make namespaces"
    exits 0 "${confined[@]}" "$COLLCTL" run -n 2 --nodes 2 -- "$RANK"
    holds err ""
}

test_the_first_failure_is_named_and_the_others_have_their_say() {
    exits 1 collctl run -n 2 --json -- sh -c '[ "$COLLD_RANK" = 0 ] || exit 7; sleep 1; echo "me too" >&2; exit 8'
    has err '^collctl: rank 1 \(pid [0-9]+\) exited with status 7$'
    has err '^me too$'
    lines err 2
    json '.ranks | map([.rank, .node, .exit_status, .signal]) == [[0, 0, 8, null], [1, 0, 7, null]]'
}

test_ranks_that_outstay_a_failure_are_terminated_and_then_killed() {
    exits 1 collctl run -n 3 --json -- sh -c 'case $COLLD_RANK in 0) kill -USR1 $$ ;; 2) trap "" TERM ;; esac
        exec sleep 600'
    has err 'rank 0 \(pid [0-9]+\) was killed by signal'
    json '.ranks[1].signal == 15 and .ranks[2].signal == 9'
}

test_with_keep_going_ranks_outlive_one_that_is_killed() {
    exits 0 collctl run -n 2 --keep-going -- sh -c '[ "$COLLD_RANK" = 0 ] || kill -KILL $$; sleep 4; echo done'
    has out '^done$'
    has err 'rank 1 \(pid [0-9]+\) was killed by signal'
    exits 1 collctl run -n 2 --keep-going -- sh -c 'exit $COLLD_RANK'
    exits 1 collctl run -n 2 --keep-going -- sh -c 'kill -KILL $$'
}

test_a_program_that_cannot_be_run_gives_one_error() {
    touch pids
    exits 1 collctl run -n 4 -- ./absent
    holds err "collctl: cannot run ./absent: No such file or directory"
    nothing_is_left
}

test_a_daemon_that_cannot_start_fails_the_run() {
    touch pids
    cp "$COLLCTL" collctl
    ln -s /bin/false colld
    exits 1 ./collctl run -n 1 -- echo started
    has err 'private daemon 0 \(pid [0-9]+\) exited with status 1'
    holds out ""
    nothing_is_left
}

test_a_signal_leaves_nothing_behind() {
    for signal in INT TERM HUP; do
        rm -f pids
        env --default-signal "$COLLCTL" run -n 2 --nodes 2 -- sh -c "$NOTE_PIDS"'; sleep 600 & echo $! >>pids; wait' &
        eventually lines pids 6
        kill -"$signal" $!
        ends $((128 + $(kill -l "$signal"))) $!
        nothing_is_left
    done
}

test_ctrl_c_reaches_the_ranks_while_their_daemons_still_serve() {
    echo "trap '\"\$RANK\" >>sums; exit' INT; $NOTE_PIDS; sleep 600 & echo \$! >>pids; wait" >rank.sh
    mkfifo keyboard
    SHELL=/bin/sh env --default-signal script -qec 'exec "$COLLCTL" run -n 2 --nodes 2 -- sh rank.sh' /dev/null <>keyboard &
    eventually lines pids 6
    printf '\003' >keyboard
    ends 130 $!
    holds sums $'sum 1\nsum 1'
    nothing_is_left
}

test_nohup_is_respected() {
    exits 0 nohup "$COLLCTL" run -n 1 -- sh -c 'kill -HUP $PPID'
}

test_ranks_and_daemons_die_with_a_killed_collctl() {
    "$COLLCTL" run -n 2 --nodes 2 -- sh -c "$NOTE_PIDS; exec sleep 600" &
    eventually lines pids 4
    kill -KILL $!
    while read -r pid; do
        eventually is_gone "$pid"
    done <pids
}

test_a_closed_pipe_leaves_nothing_behind() {
    collctl run -n 1 -- sh -c "$NOTE_PIDS; exec yes" 2>&1 | head -n 1 || true
    nothing_is_left
}

test_children_from_before_the_run_are_spared() {
    sh -c 'sleep 600 & echo $! >earlier_child; exec "$COLLCTL" run -n 1 -- true'
    ! is_gone "$(<earlier_child)" || fail "it was killed"
    kill "$(<earlier_child)"
}

run_tests
