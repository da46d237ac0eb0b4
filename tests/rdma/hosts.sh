# shellcheck shell=bash
# Daemons and jobs on the two hosts of ./vm.
# shellcheck source-path=SCRIPTDIR source=../cli/harness.sh
source "${0%/*}/../cli/harness.sh"
: "${BENCH:?}" "${VM:?}"

# An emulated CPU is slow.
PATIENCE=120
network=10.77.0

# configure [SETTING...]: writes colld.conf for both hosts.
configure() {
    [[ -f key ]] || collctl keygen key 2>/dev/null
    printf '%s\n' '[cluster]' "nodes = $network.1 $network.2" "key_file = $PWD/key" "$@" >colld.conf
}

# start_host HOST [PREFIX...]: its socket is HOST.sock, its log HOST.log, and its pid is in `daemons`.
start_host() {
    "${@:2}" "$COLLD" --config colld.conf --socket "$PWD/$1.sock" --name "$network.$1" 2>"$1.log" &
    # shellcheck disable=SC2034 # for the caller
    daemons[$1]=$!
}

# Afterwards, collctl talks to host 1.
await_hosts() {
    collctl wait-ready --timeout 2min --socket 2.sock
    COLLD_SOCKET=$PWD/1.sock
    collctl wait-ready --timeout 2min
}

start_hosts() {
    configure "$@"
    start_host 1
    start_host 2
    await_hosts
}

# run_bench ARGUMENT...: a job with a rank on each host, which checks its results.
run_bench() {
    local -x COLLD_JOB=bench COLLD_SIZE=2
    COLLD_SOCKET=$PWD/2.sock COLLD_RANK=1 "$BENCH" "$@" &
    COLLD_RANK=0 "$BENCH" "$@" >bench.out
    ends 0 $!
}

short_job() {
    run_bench allreduce -b 8 -e 8 -n 1 -w 0
}

large_job() {
    run_bench allreduce -b 2M -e 2M -n 1 -w 1
}

# data_goes_over rdma|tcp
data_goes_over() {
    eventually answers peers ".[0].data == \"$1\""
}

received_packets() {
    cat /sys/class/infiniband/rxe1/ports/1/hw_counters/rcvd_pkts
}

large_job_crosses_verbs() {
    local before
    short_job
    data_goes_over rdma
    before=$(received_packets)
    large_job
    (($(received_packets) > before + 1000)) || fail "the data did not cross the RDMA device"
}
