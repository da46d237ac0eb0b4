#!/bin/bash
# Which RDMA ports a daemon selects. The ports are only files in a made-up /sys/class, so UCX opens none, and the daemon
# names each one that it had selected.
# shellcheck source-path=SCRIPTDIR source=harness.sh
source "${0%/*}/harness.sh"
: "${LAB:?}"
script=$(realpath "$0")
readonly script

# put FILE TEXT: under the made-up /sys/class.
put() {
    mkdir -p "class/${1%/*}"
    echo "$2" >"class/$1"
}

# add_port ADAPTER NUMBER LINK_LAYER [STATE]
add_port() {
    put "infiniband/$1/node_type" '1: CA'
    put "infiniband/$1/ports/$2/link_layer" "$3"
    put "infiniband/$1/ports/$2/state" "${4:-4: ACTIVE}"
}

# add_roce ADAPTER INTERFACE [STATE]
add_roce() {
    add_port "$1" 1 Ethernet "${3-}"
    put "infiniband/$1/ports/1/gid_attrs/ndevs/0" "$2"
}

# add_ipoib INTERFACE ADAPTER PORT
add_ipoib() {
    mkdir -p "net/$1/device/infiniband/$2"
    echo $(($3 - 1)) >"net/$1/dev_port"
}

# start SETTING...: starts the daemon of host1, whose address is on lan0.
start() {
    [[ -f key ]] || collctl keygen key 2>/dev/null
    printf '%s\n' '[cluster]' 'nodes = host1 host2' "key_file = $PWD/key" "$@" >colld.conf
    # UCX takes only a link for a device.
    mkdir -p class/net net/lan0 net/lan1
    ln -sf "$PWD"/net/lan? class/net
    # shellcheck disable=SC2016
    "$LAB" on host1 sh -c 'mount -n --bind class /sys/class && exec "$0" --config colld.conf --socket "$PWD/socket"' \
        "$COLLD" 2>log &
    daemon=$!
    export COLLD_SOCKET=$PWD/socket
}

# selects PORTS [SETTING...]: leaves what doctor says in the file out.
selects() {
    start "${@:2}"
    collctl wait-ready
    collctl doctor >out || true
    kill $daemon
    ends 0 $daemon
    holds <(sed -n 's/.*the RDMA port \(.*\) cannot be used.*/\1/p' log | xargs) "$1"
}

test_a_storage_adapter_is_left_alone() {
    add_roce mlx5_0 storage0
    add_roce mlx5_1 lan0
    selects mlx5_1:1
    has out '^problem +rdma +mlx5_1:1 is not used: UCX has no RC transport'
}

test_a_port_that_is_behind_no_device_is_only_suggested() {
    add_roce mlx5_0 storage0
    selects ''
    has log "warning: data goes over TCP: none of this node's RDMA ports is behind lan0"
    has out 'set devices = mlx5_0:1'
    selects mlx5_0:1 'devices = mlx5_0:1'
}

test_a_bond_gets_its_active_port() {
    add_roce mlx5_0 lan0 '1: DOWN'
    add_roce mlx5_1 lan0
    selects mlx5_1:1
}

test_each_listed_interface_gets_its_own_port() {
    "$LAB" rail 1
    add_roce mlx5_0 lan1
    add_port mlx5_1 1 InfiniBand
    add_port mlx5_1 2 InfiniBand
    add_ipoib lan0 mlx5_1 2
    selects 'mlx5_1:2 mlx5_0:1' 'devices = lan0, lan1'
}

test_a_port_that_is_listed_beside_its_interface_is_taken_once() {
    add_roce mlx5_0 lan0
    selects mlx5_0:1 'devices = lan0, mlx5_0:1'
}

test_a_bond_of_ipoib_interfaces_gets_a_port() {
    add_port mlx5_0 1 InfiniBand
    add_port mlx5_1 1 InfiniBand
    add_ipoib lan0/lower_ib1 mlx5_1 1
    selects mlx5_1:1
}

test_the_only_active_infiniband_port_is_taken_but_not_one_of_two() {
    add_port mlx5_0 1 InfiniBand '1: DOWN'
    add_port mlx5_1 1 InfiniBand
    selects mlx5_1:1
    selects '' 'devices = lan0'
    add_port mlx5_2 1 InfiniBand
    selects ''
}

test_an_iwarp_adapter_is_no_port() {
    add_roce irdma0 lan0
    put infiniband/irdma0/node_type '4: RNIC'
    selects ''
    has out '^ok +rdma +data goes over TCP: this node has no RDMA port'
}

test_a_port_that_is_down_or_missing_is_explained() {
    add_roce mlx5_0 lan0 '2: INIT'
    selects mlx5_0:1
    has log 'its state was INIT'
    selects mlx5_9:1 'devices = mlx5_9:1'
    has log 'there is no such port'
}

test_the_variables_of_ucx_choose_ports_or_rule_them_out() {
    add_roce mlx5_0 lan0
    add_roce mlx5_1 other0
    add_roce mlx5_2 other1
    UCX_NET_DEVICES=mlx5_1:1,mlx5_2:1 selects 'mlx5_1:1 mlx5_2:1'
    UCX_NET_DEVICES=all selects mlx5_0:1
    UCX_NET_DEVICES=lan0 selects ''
    UCX_NET_DEVICES=^mlx5_0:1 selects ''
    UCX_TLS=^sm selects mlx5_0:1
    UCX_TLS=tcp selects ''
    has log 'data goes over TCP: UCX_TLS does not allow rc'
}

test_too_few_data_ports_cost_only_rdma() {
    add_roce mlx5_0 lan0
    selects mlx5_0:1 'data_ports = 7471-7474'
    has log 'fewer than 5 of the data_ports are free'
}

test_no_selects_nothing_and_yes_refuses_to_start_with_nothing() {
    add_roce mlx5_0 storage0
    selects '' 'devices = mlx5_0:1' 'rdma = no'
    start 'rdma = yes'
    ends 1 $daemon
    has log "error: cannot start, since colld.conf has rdma = yes: none of this node's RDMA ports is behind lan0"
}

if (($#)); then
    set -euo pipefail
    "$1"
else
    # Overrides the harness's function. It reruns the script in a lab, which kills every process when it ends.
    run_test() {
        cd "$2" && "$LAB" run 1 -- "$script" "$1"
    }
    run_tests
fi
