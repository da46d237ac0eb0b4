# shellcheck shell=bash
# Daemons on loopback, and ranks that take scripted steps.
# shellcheck disable=SC2034 # the variables are for the tests
# shellcheck source-path=SCRIPTDIR source=harness.sh
source "${0%/*}/harness.sh"
: "${SCRIPTED_RANK:?}"

readonly STAY=await=never

free_port() {
    local port
    while port=$((10000 + SRANDOM % 20000)) && grep -q ":$(printf %04X $port) " /proc/net/tcp; do :; done
    echo $port
}

# start_node NODE [PREFIX...]
start_node() {
    "${@:2}" "$COLLD" --config colld.conf --socket "$PWD/$1.sock" --name "${nodes[$1]}" 2>"$1.log" &
    daemons[$1]=$!
}

stop_node() {
    kill "${daemons[$1]}"
    ends 0 "${daemons[$1]}"
}

# restart_node NODE [PREFIX...]
restart_node() {
    stop_node "$1"
    start_node "$@"
    collctl wait-ready --socket "$1.sock"
}

# start_nodes COUNT [DAEMON_SETTING]: node N has the socket N.sock, the log N.log, and entries in `nodes` and
# `daemons`. COLLD_SOCKET is the last one's.
start_nodes() {
    local node
    nodes=() daemons=()
    for ((node = 0; node < $1; node++)); do
        nodes+=("127.0.0.1:$(free_port)")
    done
    collctl keygen key
    printf '[daemon]\n%s\n[cluster]\nnodes = %s\nkey_file = %s\ndata_ports = any\npeer_timeout = 10min\n' \
        "${2:-}" "${nodes[*]}" "$PWD/key" >colld.conf
    for node in "${!nodes[@]}"; do
        start_node "$node"
    done
    for node in "${!nodes[@]}"; do
        COLLD_SOCKET=$PWD/$node.sock
        collctl wait-ready
    done
}

# Moves the list of nodes from colld.conf to the file "nodes".
use_nodes_file() {
    printf '%s\n' "${nodes[@]}" >nodes
    sed -i 's/^nodes = .*/nodes_file = nodes/' colld.conf
}

# start_rank NODE RANK/SIZE STEP...: starts a rank of the group $job, as $user if set, and notes its pid in `pids`.
job=train user=()
start_rank() {
    COLLD_SOCKET=$PWD/$1.sock COLLD_JOB=$job COLLD_RANK=${2%/*} COLLD_SIZE=${2#*/} \
        "${user[@]}" "$SCRIPTED_RANK" "${@:3}" 2>>errors &
    pids[${2%/*}]=$!
}

# finds FILTER: succeeds if FILTER is true of what "collctl why" now reports for the group $job.
finds() {
    [[ $(collctl --json why -- "$job" 2>/dev/null | jq ".groups[0] | $1") == true ]]
}

# says FILE TEXT
says() {
    grep -Fq -- "$2" "$1" || fail "no \"$2\" in $1: $(cat "$1")"
}

# reported NODE COUNT
reported() {
    (($(grep -c 'has been stuck' "$1.log") == $2))
}
