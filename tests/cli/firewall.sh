#!/bin/bash
# collctl firewall, with its rules loaded on a lab's hosts. host1 and host2 are a cluster, and host3 is not in it.
# shellcheck source-path=SCRIPTDIR source=harness.sh
source "${0%/*}/harness.sh"
: "${LAB:?}" "${BENCH:?}"
PATH=$PATH:/usr/sbin:/sbin
script=$(realpath "$0")
readonly script OTHER_UID=65534

# in_lab FUNCTION [ARGUMENT...]
in_lab() {
    "$LAB" run 3 -- "$script" "$@"
}

on() {
    "$LAB" on "$@"
}

# configure LINE...: of [cluster].
configure() {
    [[ -e key ]] || collctl keygen key >/dev/null
    printf '%s\n' "[cluster]" "key_file = key" "$@" >colld.conf
}

# start HOST [OPTION...]
start() {
    on "$1" "$COLLD" --config colld.conf --socket "$1.sock" --log-level warning "${@:2}" &
    collctl wait-ready --socket "$1.sock"
}

# guard UID HOST...
guard() {
    local host
    for host in "${@:2}"; do
        on "$host" "$COLLCTL" firewall --config colld.conf --user "$1" | on "$host" nft -f -
    done
}

# An ordinary user's lab has only one uid. There the rules admit a different uid, so the lab's own is an outsider.
find_stranger() {
    stranger=(setpriv --reuid "$OTHER_UID" --regid "$OTHER_UID" --clear-groups) owner=0
    "${stranger[@]}" true 2>/dev/null || stranger=(env) owner=$OTHER_UID
}

# Every ADDRESS/PORT that the host listens on.
listeners() {
    on "$1" ss -Hltn | awk '{print $4}' | sed -E 's/[][]//g; s/:([0-9]+)$/\/\1/'
}

# reaches all|none "ADDRESS/PORT..." HOST [PREFIX...]
reaches() {
    local target outcome
    [[ $2 ]] || fail "there is nothing to connect to"
    for target in $2; do
        outcome=all
        LC_ALL=C on "${@:3}" bash -c ": <>/dev/tcp/$target" 2>err || { has err refused && outcome=none; }
        [[ $outcome == "$1" ]] || fail "${*:3} should reach $1, and $target says otherwise"
    done
}

# job RAILS: a checked allreduce, large enough to be striped.
job() {
    local rank=(env COLLD_JOB=job COLLD_SIZE=2 COLLD_TIMEOUT=30s) bench=("$BENCH" allreduce --sizes "8,2M" -n 2 -w 0)
    on host2 "${rank[@]}" COLLD_RANK=1 COLLD_SOCKET=host2.sock "${bench[@]}" &
    on host1 "${rank[@]}" COLLD_RANK=0 COLLD_SOCKET=host1.sock "${bench[@]}"
    ends 0 $!
    COLLD_SOCKET=host1.sock eventually answers peers "[.[0].links[] | select(.sent_bytes > 65536)] | length == $1"
}

# outsiders_reach all|none: checks which of host1's open ports host3, and another user on each node, can reach.
outsiders_reach() {
    local ports
    ports=$(listeners host1)
    reaches "$1" "$ports" host1 "${stranger[@]}"
    reaches "$1" "$ports" host2 "${stranger[@]}"
    reaches "$1" "$ports" host3
}

# guarded_cluster RAILS LINE...
guarded_cluster() {
    configure "${@:2}"
    guard 0 host1 host2
    start host1
    start host2
    job "$1"

    find_stranger
    guard "$owner" host1 host2
    outsiders_reach none
    on host1 nft delete table inet colld
    on host2 nft delete table inet colld
    outsiders_reach all
}

test_jobs_run_and_only_the_daemons_reach_any_port() {
    in_lab guarded_cluster 1 "nodes = host[1-2]"
}

# host3 is off the second rail's subnet, but has a route to it.
add_rail() {
    "$LAB" rail 1
    on host3 ip address flush dev lan1
    on host3 ip route add 10.77.1.0/24 via 10.77.0.1
}

two_rails() {
    add_rail
    guarded_cluster 2 "nodes = host1, host2:7400" "devices = lan0, lan1" "[daemon]" "workers = 2"
}

test_two_rails_are_guarded() {
    in_lab two_rails
}

ipv6() {
    local number
    add_rail
    for number in 1 2 3; do
        on host$number ip address add fd00::$number/64 dev lan0 nodad || skip "needs IPv6"
    done
    on host1 ip address add fd01::1/64 dev lan1 nodad
    on host2 ip address add fd01::2/64 dev lan1 nodad
    on host3 ip route add fd01::/64 via fd00::1
    guarded_cluster 2 "nodes = [fd00::[1-2]]" "devices = lan0, lan1"
}

test_ipv6_is_guarded() {
    in_lab ipv6
}

# A connection starts from a device's first address, unless the daemon chooses another.
second_addresses() {
    on host1 ip address add 10.77.0.101/24 dev lan0
    on host2 ip address add 10.77.0.102/24 dev lan0
    guarded_cluster 1 "nodes = 10.77.0.101, 10.77.0.102"
}

test_nodes_that_are_listed_by_a_second_address_admit_each_other() {
    in_lab second_addresses
}

loopback() {
    configure "nodes = 127.0.0.1:7400, 127.0.0.1:7401"
    start host1 --name 127.0.0.1:7401
    find_stranger
    reaches all "$(listeners host1)" host1 "${stranger[@]}"
    on host1 "$COLLCTL" firewall --config colld.conf --name 127.0.0.1:7400 --user "$owner" | on host1 nft -f -
    reaches none "$(listeners host1)" host1 "${stranger[@]}"

    configure "nodes = host1:7401"
    guard "$owner" host1
    reaches none "$(listeners host1)" host1 "${stranger[@]}"
}

test_loopback_is_guarded_for_every_daemon_on_it() {
    in_lab loopback
}

other_traffic() {
    configure "nodes = host3"
    start host3
    configure "nodes = host1:9000" "data_ports = 9001-9009"
    start host1

    find_stranger
    configure "nodes = host[1-2]"
    guard "$owner" host1 host2
    reaches all "$(listeners host3)" host1 "${stranger[@]}"
    reaches all "$(listeners host1)" host1 "${stranger[@]}"
    reaches all "$(listeners host1)" host2 "${stranger[@]}"
    reaches all "$(listeners host1)" host3

    # Replies to a connection that happens to start from a guarded port.
    on host1 sysctl -q net.ipv4.ip_local_port_range="7471 7598"
    reaches all host3/7470 host1 "${stranger[@]}"
}

test_other_hosts_and_other_ports_are_left_alone() {
    in_lab other_traffic
}

behind_nat() {
    "$LAB" rail 1
    on host3 ip route add 10.77.0.2 via 10.77.1.1
    on host1 sysctl -q net.ipv4.ip_forward=1
    on host1 nft "table ip nat { chain out { type nat hook postrouting priority srcnat; masquerade; }; }" ||
        skip "needs NAT in the kernel"
    configure "nodes = host[1-2]"
    guard 0 host2
    start host2
    reaches all "$(listeners host2)" host3
    guard 0 host1
    reaches none "$(listeners host2)" host3
}

test_what_a_node_forwards_does_not_pass_for_the_node() {
    in_lab behind_nat
}

reloading() {
    on host1 nft add table inet other
    configure "nodes = host[1-2]"
    guard 0 host1
    on host1 nft list ruleset >first
    configure "nodes = host[1-3]"
    guard 1 host1
    configure "nodes = host[1-2]"
    guard root host1
    on host1 nft list ruleset | diff first -

    configure
    exits 0 collctl firewall --config colld.conf
    has out "opens no port"
    guard 0 host1
    holds <(on host1 nft list tables) "table inet other"
}

test_rules_replace_their_own_table_and_no_cluster_removes_it() {
    in_lab reloading
}

# refused PATTERN [OPTION...]
refused() {
    exits 1 on host1 "$COLLCTL" firewall --config colld.conf "${@:2}"
    has err "$1"
    holds out ""
}

refusals() {
    refused "colld.conf: No such file"
    configure "nodes = host[1-2]"
    refused 'no user "no such user"' --user "no such user"
    refused '"host3" is not in the list' --name host3 --json
    configure "nodes = host[1-2]" "data_ports = any"
    refused "any port, which no rule can guard"
    configure "nodes = host[1-2]" "devices = lan0, lan1"
    refused "no device lan1"
}

test_what_cannot_be_guarded_is_refused_with_no_rules() {
    in_lab refusals
}

# resolve_by SOURCE...: as in nsswitch.conf. No name server can be reached from a lab.
resolve_by() {
    echo "hosts: $*" >nsswitch.conf
    mount -n --bind nsswitch.conf /etc/nsswitch.conf
}

# unresolved_node SOURCE...: host3 may be that node, so it is admitted. The nodes' other users are not.
unresolved_node() {
    resolve_by "$@"
    configure "nodes = host1, host2, absent.invalid"
    exits 0 on host1 "$COLLCTL" firewall --config colld.conf
    has err 'cannot look up node "absent.invalid": .*admit every host'
    guard 0 host1 host2
    start host1
    start host2
    job 1
    doctor_finds 1 firewall warning "admit every host"

    find_stranger
    guard "$owner" host1 host2
    reaches none "$(listeners host1)" host1 "${stranger[@]}"
    reaches none "$(listeners host1)" host2 "${stranger[@]}"
    reaches all "$(listeners host1)" host3
}

test_no_host_is_refused_while_a_name_does_not_exist() {
    in_lab unresolved_node files
}

test_no_host_is_refused_while_the_resolver_fails() {
    in_lab unresolved_node files dns
}

# doctor_finds STATUS CHECK LEVEL TEXT
doctor_finds() {
    exits "$1" on host1 "$COLLCTL" doctor --socket host1.sock --json
    # shellcheck disable=SC2016 # variables of jq's
    json --arg check "$2" --arg level "$3" --arg text "$4" \
        'any(.findings[]; .check == $check and .level == $level and (.finding | contains($text)))'
}

examinations() {
    "$LAB" rail 1
    configure "nodes = host[1-2]" "devices = lan0, lan1"
    start host1
    start host2
    doctor_finds 0 firewall warning "not loaded, so the key alone guards the ports"
    guard 0 host1
    doctor_finds 0 firewall ok loaded
    configure "nodes = host[1-3]" "devices = lan0, lan1"
    doctor_finds 1 firewall problem "another list of nodes"
    configure "nodes = host[1-2]" "devices = lan0, lan1" "data_ports = 7471-7590"
    doctor_finds 0 firewall warning "other data_ports"
    configure "nodes = host[1-2]" "devices = lan0, lan1"
    guard $OTHER_UID host1
    doctor_finds 1 firewall problem "another user"
    guard 0 host1
    doctor_finds 0 devices ok "lan1 is up"
    on host1 ip link set lan1 down
    doctor_finds 1 devices problem "lan1 is down"
}

test_doctor_checks_the_loaded_rules_and_the_devices() {
    in_lab examinations
}

added_node() {
    configure "nodes = host[1-2]"
    guard 0 host1
    start host1
    configure "nodes = host[1-3]"
    start host3
    exits 1 on host3 "$COLLCTL" doctor --socket host3.sock --json
    json 'any(.findings[]; (.finding | startswith("host1 cannot")) and
        (.advice | contains("until it lists this node")))'
    doctor_finds 1 settings problem "list of nodes on disk"
}

test_doctor_suspects_a_missing_reload_when_the_rules_reject_a_new_node() {
    in_lab added_node
}

test_a_nodes_file_gives_the_same_rules() {
    configure "nodes = 127.0.0.1:[7001-7002]"
    collctl firewall --config colld.conf --name 127.0.0.1:7001 >rules
    printf '127.0.0.1:%s\n' 7002 7001 7002 >nodes
    configure "nodes_file = nodes"
    exits 0 collctl firewall --config colld.conf --name 127.0.0.1:7001
    holds out "$(<rules)"
}

test_rules_need_no_key_and_name_the_service_user_or_the_caller() {
    printf '[cluster]\nnodes = 127.0.0.1\nkey_file = absent\n' >colld.conf
    collctl firewall --config colld.conf >rules
    has rules "^define daemon_uid = $(id -u colld 2>/dev/null || id -u)$"
    exits 0 collctl firewall --config colld.conf --json
    # shellcheck disable=SC2016 # a variable of jq's
    json --rawfile rules rules '. == {rules: $rules}'
    ! collctl firewall --config colld.conf >/dev/full 2>err || fail "it succeeded"
    has err "cannot write"
}

if (($#)); then
    set -euo pipefail
    on host1 nft add table inet probe || skip "needs nftables"
    on host1 nft delete table inet probe
    "$@"
else
    run_tests
fi
