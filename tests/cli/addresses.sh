#!/bin/bash
# A node may use any address of its host, whatever UCX_NET_DEVICES says. Each test has a lab of two hosts.
# shellcheck source-path=SCRIPTDIR source=harness.sh
source "${0%/*}/harness.sh"
: "${LAB:?}" "${BENCH:?}"
PATH=$PATH:/usr/sbin:/sbin
script=$(realpath "$0")
readonly script
hosts=(host1 host2)

# ip_on_both ARGUMENT...: N in an argument is the host's number, and M the other's.
ip_on_both() {
    local number arguments
    for number in 1 2; do
        arguments=("${@//N/$number}")
        ip -netns "host$number" "${arguments[@]//M/$((3 - number))}"
    done
}

# start_daemons NODE NODE: starts daemons with those names, behind their firewalls.
start_daemons() {
    local nodes=("$@") rank
    collctl keygen key >/dev/null
    printf '%s\n' "[cluster]" "key_file = key" "nodes = $1, $2" >colld.conf
    for rank in 0 1; do
        local daemon=("$LAB" on "${hosts[rank]}" "$COLLD" --config colld.conf --name "${nodes[rank]}")
        "${daemon[@]}" --firewall --user 0 | "$LAB" on "${hosts[rank]}" nft -f -
        "${daemon[@]}" --socket $rank.sock 2> >(tee $rank.log >&2) &
        collctl wait-ready --socket $rank.sock
    done
}

# job_between NODE NODE: runs a checked allreduce on those nodes.
job_between() {
    local rank pids=()
    start_daemons "$@"
    for rank in 0 1; do
        COLLD_JOB=job COLLD_SIZE=2 COLLD_RANK=$rank COLLD_SOCKET=$rank.sock COLLD_TIMEOUT=20s \
            "$BENCH" allreduce --sizes 8,2M -n 2 -w 0 &
        pids+=($!)
    done
    ends 0 "${pids[0]}"
    ends 0 "${pids[1]}"
}

data_went_over() {
    COLLD_SOCKET=0.sock eventually answers peers \
        "[.[0].links[] | select(.sent_bytes > 65536) | .device] == [\"$1\"]"
}

# The nodes are at 10.9.0.N, and the hosts' first addresses on lan0 are of no use.
use_only_the_new_addresses() {
    local host
    for host in "${hosts[@]}"; do
        "$LAB" on "$host" nft 'table ip only { chain in { type filter hook input priority 0; ip daddr 10.77.0.0/24 drop; }; }'
    done
    job_between 10.9.0.1 10.9.0.2
}

test_a_second_address_on_the_same_subnet() {
    ip_on_both address add 10.77.0.10N/24 dev lan0
    job_between 10.77.0.101 10.77.0.102
}

test_a_second_address_on_another_subnet() {
    ip_on_both address add 10.9.0.N/24 dev lan0
    use_only_the_new_addresses
}

test_an_address_with_a_label() {
    ip_on_both address flush dev lan0
    ip_on_both address add 10.9.0.N/24 dev lan0 label lan0:1
    job_between 10.9.0.1 10.9.0.2
}

test_a_routed_address_on_the_loopback_device() {
    ip_on_both address add 10.9.0.N/32 dev lo
    ip_on_both route add 10.9.0.M/32 via 10.77.0.M
    use_only_the_new_addresses
}

test_the_address_of_a_bridge() {
    ip_on_both link add br0 up type bridge
    ip_on_both link set lan0 master br0
    ip_on_both address add 10.9.0.N/24 dev br0
    job_between 10.9.0.1 10.9.0.2
}

test_either_of_two_ipv6_addresses() {
    ip_on_both address add fd00::N/64 dev lan0 nodad
    ip_on_both address add fd00::1N/64 dev lan0 nodad
    job_between '[fd00::1]' '[fd00::12]'
}

test_two_addresses_of_the_loopback_network() {
    hosts=(host1 host1)
    job_between 127.0.0.1 127.0.1.1
}

test_the_ipv6_loopback_address() {
    hosts=(host1 host1)
    job_between '[::1]:7400' '[::1]:7401'
}

test_ucx_net_devices_names_only_another_interface() {
    "$LAB" rail 1
    UCX_NET_DEVICES=lan1 job_between host1 host2
    data_went_over lan1
}

test_ucx_net_devices_names_another_interface_behind_one_that_is_missing() {
    "$LAB" rail 1
    UCX_NET_DEVICES=mlx5_0:1,ib0,lan1 job_between host1 host2
    data_went_over lan1
}

test_ucx_net_devices_leaves_the_nodes_interface_out() {
    "$LAB" rail 1
    UCX_NET_DEVICES=^lan0 job_between host1 host2
    data_went_over lan1
}

# UCX would pair the hosts' interfaces by the order in which it finds them, which is not the same on every host.
test_ucx_net_devices_allows_two_interfaces_and_ucx_gets_one() {
    "$LAB" rail 1
    UCX_NET_DEVICES=all job_between host1 host2
    has 0.log 'rail 0 is at .*, on lan0$'
}

test_ucx_net_devices_leaves_another_interface_out() {
    UCX_NET_DEVICES=^lo job_between host1 host2
    data_went_over lan0
}

test_nodes_of_both_address_families_say_so_and_live_on() {
    ip_on_both address add fd00::N/64 dev lan0 nodad
    start_daemons 10.77.0.1 '[fd00::2]'
    local socket
    for socket in 0.sock 1.sock; do
        COLLD_SOCKET=$socket eventually answers peers '.[0].error | test("IPv4 address and the other IPv6")'
    done
}

test_ucx_net_devices_names_only_an_rdma_port() {
    UCX_NET_DEVICES=mlx5_0:1 job_between host1 host2
    data_went_over lan0
}

if (($#)); then
    set -euo pipefail
    "$1"
else
    # Overrides the harness's function. It reruns the script in a lab, which kills every process when it ends.
    run_test() {
        cd "$2" && "$LAB" run 2 -- "$script" "$1"
    }
    run_tests
fi
