#!/bin/bash
# collctl tune, on private daemons. What it measures varies, so only the form of its advice is checked.
# shellcheck disable=SC2016 # the ranks' shells and jq expand their own variables
# shellcheck source-path=SCRIPTDIR source=harness.sh
source "${0%/*}/harness.sh"
LAB=$(realpath "${0%/*}/../lab/lab")

readonly QUICK=(--time 1s --max-size 64K --collective bcast)

# start_cluster NODES: sets the arrays `sockets`, `daemons` and `names`. COLLD_SOCKET is the first node's.
start_cluster() {
    local node
    sockets=() daemons=() names=()
    "$COLLCTL" run -n "$1" --nodes "$1" -- \
        sh -c 'echo "$COLLD_SOCKET" >socket$COLLD_RANK; echo; exec sleep 600' >started 2>daemons.log &
    eventually lines started "$1"
    for ((node = 0; node < $1; node++)); do
        sockets[node]=$(<"socket$node")
        read -r "daemons[node]" "names[node]" < <(on $node collctl --json | jq -r '"\(.pid) \(.node)"')
    done
    COLLD_SOCKET=${sockets[0]}
}

# on NODE COMMAND...
on() {
    COLLD_SOCKET=${sockets[$1]} "${@:2}"
}

is_in_trial() {
    grep -qsx colld-trial /proc/"${daemons[$1]}"/task/*/comm
}

# Starts a long collctl tune, and waits until every node is in a trial. Sets `tune` to its pid.
start_long_tune() {
    "$COLLCTL" tune --time 1h >long.out 2>long.err &
    tune=$!
    eventually is_in_trial -1
}

is_clean() {
    ! is_in_trial "$1" && ! grep -q colld-trial "/proc/${daemons[$1]}/maps" &&
        on "$1" answers status '.groups == 0 and .clients == 0' && on "$1" answers groups '. == []'
}

test_the_advice_is_a_configuration_that_says_what_was_measured() {
    start_cluster 3
    exits 0 collctl tune "${QUICK[@]}"
    has err 'comparing algorithms at 256'
    has out "^# +${names[*]}\$"
    has out '^# +bcast (at 256|from 256 to [0-9]+K)'
    has out '^latency = [0-9.]{1,4}[num]s$'
    has out '^overhead = [0-9.]{1,4}[num]s$'
    has out '^bandwidth = [0-9.]{1,5}[kMGT]bit/s$'
    has out '^memory_bandwidth = [0-9.]{1,5}[kMGT]B/s$'
    ! grep 'of its own' out err || fail "the daemon is said to be tuned"
    mv out tuned.conf
    exits 0 "$COLLD" --config tuned.conf --check-config
    has out "^$(grep '^latency' tuned.conf)\$"
    for node in 0 1 2; do
        eventually is_clean $node
    done
}

test_json_has_every_measurement_and_rules_that_explain_then_names() {
    local name collective size
    start_cluster 4
    exits 0 collctl tune --json --time 5s --max-size 256K
    json '(.nodes | length) == 4 and .already_tuned == false and .tuning.bandwidth > 0 and .fit_error >= 1'
    json '.measurements | all(.seconds > 0 and .calls >= 2 and .size <= 262144 or .nodes == 1)'
    json '[.measurements[] | select(.stage == "contest").collective] | unique
        == ["allgather", "allreduce", "alltoall", "bcast", "gather", "reduce", "reduce_scatter", "scatter"]'
    json '.measurements | all(.algorithm | IN("sliding_window", "put", "get") | not)'
    json '.rules | all(.gains | length > 0 and all(.gain > 1.1))'
    json '.rules | all((2 * .gains[-1].size - .size_max | IN(0, 1)) and (.size_min | . == 0) == (.gains[0].size == 256))'
    jq -r .configuration out >tuned.conf
    jq -r '.rules[] | "\(.collectives[]) \(.gains[].size) \(.name)"' out >expected

    COLLD_SOCKET=$PWD/colld.sock
    CONFIG=tuned.conf start_daemon
    while read -r collective size name; do
        exits 0 collctl explain "$collective" "$size" --nodes 4 --json
        json --arg name "$name" '.rule == $name'
        exits 0 collctl explain "$collective" "$size" --nodes 5 --json
        json '.rule == null'
    done <expected
}

test_the_shortest_tune_still_reaches_a_size_that_shows_bandwidth() {
    start_cluster 2
    exits 0 collctl tune --json --time 1ms --collective bcast
    json '[.measurements[] | select(.stage == "fit" and .nodes == 2).size] | max >= 1048576'
    json '.bandwidth_measured and (.configuration | test("not measured") | not)'
    jq -r .configuration out >tuned.conf
    has tuned.conf '^# +bcast at 256; more needs'
    has tuned.conf '^bandwidth = [0-9.]{1,3}[kMGT]bit/s$'
}

test_one_sided_algorithms_compete_if_asked_and_a_v_form_is_measured_as_its_plain_form() {
    start_cluster 2
    exits 0 collctl tune --json --time 1s --max-size 64K --collective alltoallv,scan --one-sided
    json '.measurements | map(select(.stage == "contest"))
        | (map(.collective) | unique) == ["alltoall", "scan"] and any(.algorithm == "put")'
}

test_a_daemon_that_is_tuned_already_says_so_and_keeps_what_is_not_measured() {
    collctl keygen key
    printf '[cluster]\nnodes = host[1-2]\nkey_file = %s\n[tuning]\navg = before\n' "$PWD/key" >colld.conf
    printf 'bandwidth = 900MiB/s\nrendezvous_bandwidth = 2GB/s\n' >>colld.conf
    "$LAB" run 2 -- true || skip "cannot make test hosts"
    exits 0 "$LAB" run 2 -- sh -c 'for host in host2 host1; do
            "$0" on $host "$COLLD" --config colld.conf --socket "$PWD/$host.sock" --log-level warning &
            "$COLLCTL" --socket $host.sock wait-ready
        done
        "$COLLCTL" --socket host1.sock tune "$@"' "$LAB" "${QUICK[@]}"
    for file in out err; do
        has $file 'of its own; replace only the same \[tuning\] keys, or a rule of the same name'
        has $file 'earlier rules win'
        has $file 'bandwidth was not measured'
    done
    has out '^bandwidth = 7.5497472Gbit/s$'
    has out '^rendezvous_bandwidth = 16Gbit/s$'
    has out '^avg = before'
}

test_bad_options_exit_2() {
    refuses 'unknown collective "sum"' tune --collective bcast,sum
    refuses 'barrier moves no data' tune --collective barrier
    refuses 'from 64K to 1G, not "2G"' tune --max-size 2G
    refuses 'from 2 up, not "1"' tune --nodes 1
    refuses 'above zero' tune --time 0
    start_cluster 2
    refuses '2 to 2 nodes, not 3' tune --nodes 3
}

test_a_single_node_has_nothing_to_tune() {
    start_daemon
    exits 1 collctl tune
    has err 'single node'
    holds out ""
}

test_another_user_may_not_tune() {
    local nobody
    find_another_user
    start_daemon
    exits 5 "${nobody[@]}" "$COLLCTL" tune
    has err "only root, the admin_group or the daemon's own user"
}

test_an_unreachable_node_fails_a_tune_of_all_and_is_passed_over_otherwise() {
    start_cluster 3
    kill -KILL "${daemons[1]}"
    eventually is_gone "${daemons[1]}"
    exits 1 collctl tune
    has err "node ${names[1]} is unreachable: .*--nodes"
    exits 1 collctl tune --nodes 3
    has err 'fewer than 3 nodes answer'
    exits 0 collctl tune --nodes 2 --json "${QUICK[@]}"
    json --arg first "${names[0]}" --arg last "${names[2]}" '.nodes == [$first, $last]'
}

test_a_second_tune_is_refused_on_any_node_and_jobs_run_beside_the_first() {
    start_cluster 2
    start_long_tune
    exits 1 collctl tune
    has err "another tune is running here, as pid $tune"
    exits 1 on 1 collctl tune
    has err "another tune, started on ${names[0]}"

    export COLLD_JOB=beside COLLD_SIZE=2
    COLLD_RANK=1 on 1 "$RANK" >sum &
    COLLD_RANK=0 exits 0 "$RANK"
    holds out "sum 1"
    eventually is_in_trial 1
    holds long.out ""
    ! is_gone $tune || fail "the first has ended: $(cat long.err)"
}

test_an_interrupted_tune_leaves_nothing_and_another_may_follow() {
    start_cluster 3
    start_long_tune
    kill -TERM $tune
    ends 143 $tune
    for node in 0 1 2; do
        eventually is_clean $node
    done
    exits 0 on 2 collctl tune "${QUICK[@]}"
}

test_a_node_that_is_lost_ends_the_tune_and_is_named() {
    start_cluster 3
    start_long_tune
    kill -KILL "${daemons[2]}"
    ends 1 $tune
    has long.err "${names[2]}.* lost"
    holds long.out ""
    eventually is_clean 0
    eventually is_clean 1
}

test_the_others_are_freed_when_the_asking_daemon_stops() {
    start_cluster 3
    start_long_tune
    kill -TERM "${daemons[0]}"
    ends 3 $tune
    eventually is_gone "${daemons[0]}"
    eventually is_clean 1
    eventually is_clean 2
    exits 0 on 1 collctl tune --nodes 2 "${QUICK[@]}"
}

run_tests
