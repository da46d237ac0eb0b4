#!/bin/bash
# The metrics, from collctl and over HTTP.
# shellcheck disable=SC2016 # jq expands its own variables
# shellcheck source-path=SCRIPTDIR source=cluster.sh
source "${0%/*}/cluster.sh"

# value SERIES: prints this user's value of the series. `{` may be followed by further labels.
value() {
    collctl metrics | awk -v series="${1/\{/\{uid=\"$EUID\",}" '{sub(/,}/, "}", series)} $1 == series {print $2}'
}

# reads SERIES VALUE
reads() {
    local actual
    actual=$(value "$1")
    [[ $actual == "$2" ]] || ! echo "$1 is \"$actual\", not $2" >&2
}

start_exporter() {
    port=$(free_port)
    start_nodes 1 $'[metrics]\nlisten = 127.0.0.1:'"$port"
}

fetch() {
    curl --silent --noproxy '*' --max-time 60 "${@:2}" "http://127.0.0.1:$port$1"
}

# has_sockets TEST COUNT
has_sockets() {
    test "$(find "/proc/${daemons[0]}/fd" -lname 'socket:*' 2>/dev/null | wc -l)" "$1" "$2"
}

test_calls_that_never_reach_the_daemon_are_counted_also_after_their_group() {
    start_nodes 1
    start_rank 0 0/2 allreduce=1000 bcast=0 burst=5 await=go
    start_rank 0 1/2 allreduce=1000 bcast=0 burst=5 await=go
    eventually reads 'colld_calls_total{collective="allreduce"}' 12
    reads 'colld_groups{state="running"}' 1
    reads 'colld_clients{}' 2
    reads 'colld_resource_used{resource="groups"}' 1
    reads 'colld_resource_limit{resource="groups"}' 8192
    touch go
    eventually reads 'colld_groups_ended_total{cause="left"}' 1
    reads 'colld_groups{state="running"}' 0
    reads 'colld_calls_total{collective="allreduce"}' 12
    reads 'colld_call_bytes_total{collective="allreduce"}' 8080
    reads 'colld_call_bytes_total{collective="bcast"}' 48
    reads 'colld_call_duration_seconds_count{}' 14
}

test_the_histogram_has_a_slow_call_and_keeps_up_with_quick_ones() {
    start_nodes 2
    start_rank 1 0/2 barrier
    start_rank 0 1/2 await=go barrier
    eventually finds '.waited_ms > 300 and .call.number == 1'
    touch go
    eventually reads 'colld_call_duration_seconds_bucket{le="+Inf"}' 1
    reads 'colld_call_duration_seconds_bucket{le="0.262144"}' 0
    has <(collctl metrics) '^colld_peers\{state="connected"\} 1$'

    job=quick start_rank 1 0/1 burst=1000000
    ends 0 $!
    reads 'colld_calls_total{collective="allreduce"}' 1000000
    (($(value 'colld_call_duration_seconds_count{}') > 1000000 - 251))
    (($(value 'colld_call_duration_seconds_count{}') <= 1000001))
}

test_failures_are_counted_by_cause() {
    start_nodes 1
    start_rank 0 0/2 allreduce=1
    start_rank 0 1/2 allreduce=2
    job=wrong start_rank 0 0/1 err
    job=aborted start_rank 0 0/2 $STAY
    local idle_rank=$!
    job=aborted start_rank 0 1/2 barrier
    job=aborted eventually finds '.call.number == 1'
    exits 0 collctl abort aborted
    eventually reads 'colld_call_failures_total{cause="mismatch"}' 2
    eventually reads 'colld_call_failures_total{cause="argument"}' 1
    eventually reads 'colld_call_failures_total{cause="aborted"}' 1
    eventually reads 'colld_groups{state="broken"}' 1
    kill $idle_rank
    eventually reads 'colld_groups_ended_total{cause="aborted"}' 1
}

# join_failures COUNT: over all users and causes.
join_failures() {
    exits 0 collctl metrics --json
    json "[.colld_join_failures_total.samples[].value] | add == $1"
}

test_failed_joins_are_counted_once_for_each_rank() {
    start_nodes 2
    COLLD_TIMEOUT=1s start_rank 0 0/4
    COLLD_TIMEOUT=1s start_rank 1 1/4
    COLLD_TIMEOUT=1s start_rank 1 2/4
    for rank in 0 1 2; do
        ends 1 "${pids[rank]}"
    done
    reads 'colld_join_failures_total{cause="timeout"}' 2
    reads 'colld_join_failures_total{cause="limit"}' 0
    join_failures 2
    COLLD_SOCKET=0.sock join_failures 1
}

test_a_refused_join_is_counted_and_a_refused_channel_is_not() {
    start_nodes 1 $'[limits]\ngroups_per_user = 1'
    start_rank 0 0/2 await=go send=1
    start_rank 0 1/2 await=go recv=0
    local sender=${pids[0]} receiver=${pids[1]}
    eventually finds '.state == "running"'
    join_failures 0
    job=second start_rank 0 0/1
    ends 1 $!
    reads 'colld_join_failures_total{cause="limit"}' 1
    touch go
    wait "$sender" || true
    ends 1 "$receiver"
    join_failures 1
}

test_a_refused_shrink_is_counted() {
    start_nodes 1 $'[limits]\ngroups_per_user = 1'
    start_rank 0 0/1 shrink
    ends 1 $!
    reads 'colld_join_failures_total{cause="limit"}' 1
    join_failures 1
}

test_both_outlets_pass_promtool_and_name_no_group() {
    command -v promtool >/dev/null || skip "needs promtool"
    start_exporter
    job=secret start_rank 0 0/1 allreduce=10 $STAY
    eventually reads 'colld_calls_total{collective="allreduce"}' 1
    collctl metrics >told
    fetch /metrics --fail --dump-header headers >served
    has headers '^Content-Type: text/plain; version=0.0.4'
    for file in told served; do
        exits 0 promtool check metrics <$file
        has $file '^colld_calls_total\{.*\} 1$'
        exits 1 grep secret $file
    done
    exits 0 collctl metrics --json
    json "[.[].samples[]] | length == $(grep -vc '^#' told)"
    json '.colld_calls_total.samples[0] | .labels.collective == "allreduce" and .value == 1'
}

test_a_user_is_told_only_of_its_own() {
    find_another_user
    start_nodes 1
    start_rank 0 0/1 barrier
    ends 0 $!
    user=("${nobody[@]}")
    start_rank 0 0/1 barrier
    ends 0 $!
    exits 0 "${nobody[@]}" "$COLLCTL" metrics --json
    json '[.[].samples[].labels.uid // empty] | unique == ["65534"]'
    exits 0 collctl metrics --json
    json '[.[].samples[].labels.uid // empty] | unique == ["0", "65534"]'
}

test_users_past_the_256th_share_their_series() {
    find_another_user
    start_nodes 1
    for uid in {50001..50259}; do
        user=(setpriv --reuid "$uid" --regid 65534 --clear-groups)
        start_rank 0 0/1 barrier
        ends 0 $!
    done
    exits 0 collctl metrics --json
    json '.colld_calls_total.samples | length == 257 and (.[-1] | .labels.uid == "other" and .value == 3)'
}

test_http_is_off_by_default() {
    start_daemon
    exits 1 grep "pid=$daemon," <(ss -Hltnp)
}

test_http_refuses_all_else() {
    start_exporter
    local status=(--output /dev/null --write-out '%{http_code}')
    holds <(fetch / "${status[@]}") 404
    holds <(fetch /metrics "${status[@]}" --request DELETE) 501
    exits 0 fetch /metrics --fail
    ! fetch /metrics --fail --header "Long: $(printf '%09000d' 0)" >/dev/null || fail "it took a long header"
    stop_node 0
}

test_idle_http_clients_hold_few_descriptors_and_not_for_long() {
    start_exporter
    local before held
    before=$(find "/proc/${daemons[0]}/fd" -lname 'socket:*' | wc -l)
    for _ in {1..200}; do
        exec {held}<>"/dev/tcp/127.0.0.1/$port"
        printf 'GET /metrics HTTP/1.1\r\nSlow: ' >&$held
    done
    has <(ss -Hltn "sport = :$port") '^LISTEN +[0-9]+ +128 '
    exits 0 fetch /metrics --fail
    has_sockets -le $((before + 34))
    start_rank 0 0/1 barrier
    ends 0 $!
    eventually has_sockets -le "$before"
    exec {held}<>"/dev/tcp/127.0.0.1/$port"
    exits 0 fetch /metrics --fail
    stop_node 0
}

test_a_port_that_is_taken_stops_only_the_metrics() {
    start_exporter
    printf '[metrics]\nlisten = 127.0.0.1:%s\n' "$port" >second.conf
    COLLD_SOCKET=$PWD/second.sock
    CONFIG=second.conf start_daemon 2>log
    says log "cannot serve metrics at 127.0.0.1:$port: Address already in use"
    exits 1 collctl doctor
    has out '^problem +metrics +cannot serve'
}

run_tests
