#!/bin/bash
# What the settings and the limits do to RDMA, and what collctl then says. This runs inside the machine of ./vm.
# shellcheck source-path=SCRIPTDIR source=hosts.sh
source "${0%/*}/hosts.sh"

# with_locked KIB COMMAND...
with_locked() {
    ulimit -l "$1"
    exec setpriv --bounding-set -ipc_lock --inh-caps -ipc_lock "${@:2}"
}

# doctor_says LEVEL PATTERN
doctor_says() {
    collctl doctor >out || true
    has out "^$1 +(rdma|rails) +.*$2"
}

pinned_kib() {
    awk '/^VmPin/ { print $2 }' "/proc/${daemons[1]}/status"
}

pins_less_than() {
    (($(pinned_kib) < $1))
}

# The kernel has a GSI queue pair on each port.
queue_pair_types() {
    rdma resource show qp | grep -Eo 'type \S+' | sed 's/type //; /GSI/d' | sort -u | xargs
}

# So the only way in is a TCP port, and tests/process/test_ports.c shows that those demand the key.
test_an_idle_daemon_has_no_queue_pair_and_no_rdma_listener() {
    UCX_LOG_LEVEL=debug start_hosts
    has 1.log 'RDMA rail 0 is on rxe0:1'
    doctor_says unchecked 'no data link is open'

    [[ -z $(queue_pair_types) ]] || fail "a queue pair exists: $(rdma resource show qp)"
    holds <(rdma resource show cm_id) ''
    # UCX 1.13 says this when it tries one key for all memory, which Soft-RoCE lacks.
    ! grep -E 'global (memory region|key)' 1.log || fail "UCX tries a key for all memory"
}

test_peers_and_doctor_show_rdma_and_only_reliable_connections_are_open() {
    # This would let UCX cache registrations, whose keys would then outlive their buffers.
    UCX_MEM_EVENTS=y start_hosts
    short_job
    data_goes_over rdma
    local idle
    idle=$(pinned_kib)
    large_job_crosses_verbs
    eventually pins_less_than $((idle + 4096))
    exits 0 collctl --json peers
    json '.[0].links | map([.device, .transports, .role]) ==
        [["roce0", "tcp/roce0", "standby"], ["rxe0:1", "rc_verbs/rxe0:1", "active"]]'
    doctor_says ok 'data to 1 of the 1 other nodes went over RDMA'
    [[ $(queue_pair_types) == RC ]] || fail "not only RC: $(rdma resource show qp)"

    # Soft-RoCE reports 10 Gbit/s and 0.9 us, so the first message of a call is far quicker than TCP's 15 us.
    exits 0 collctl --json explain barrier
    json '.seconds | . > 0.9e-6 and . < 3e-6'
    exits 0 collctl explain allreduce 16M
    has out 'Rendezvous from +1[0-9]K'
}

test_a_vlan_gets_the_port_under_it() {
    ip link add link roce0 name vlan0 type vlan id 5
    ip link add link roce1 name vlan1 type vlan id 5
    "$VM" connect 5 vlan0 vlan1
    network=10.77.5
    configure 'devices = vlan0'
    start_host 1
    collctl wait-ready --timeout 2min --socket 1.sock
    configure 'devices = rxe1:1'
    UCX_IB_GID_INDEX=$(grep -lx '.*ffff:0a4d:0502' /sys/class/infiniband/rxe1/ports/1/gids/* | sed 's|.*/||') start_host 2
    await_hosts

    local before
    before=$(</sys/class/net/vlan1/statistics/rx_bytes)
    large_job_crosses_verbs
    (($(</sys/class/net/vlan1/statistics/rx_bytes) > before + 4000000)) || fail "the data did not cross the VLAN"
}

test_with_rdma_blocked_even_a_short_job_runs_on_tcp_and_is_reported() {
    "$VM" block
    trap '"$VM" unblock; end_jobs' EXIT
    start_hosts
    short_job
    eventually grep -q 'does not reach' 1.log
    large_job
    data_goes_over tcp
    holds <(grep -c 'rail rxe0:1 does not reach node 10.77.0.2, so jobs use TCP: no RDMA packet gets through' 1.log) 1
    doctor_says problem 'rxe0:1 did not reach 10.77.0.2'
}

test_doctor_knows_at_once_that_a_job_has_gone_around_a_blocked_link() {
    start_hosts
    short_job
    data_goes_over rdma
    "$VM" block
    trap '"$VM" unblock; end_jobs' EXIT
    short_job
    answers peers '.[0].data == "tcp"' || fail "$(collctl peers -v)"
    doctor_says problem 'RDMA has not answered'
}

test_too_little_locked_memory_means_tcp_and_one_line() {
    configure
    start_host 1 with_locked 8192
    start_host 2
    await_hosts
    large_job
    data_goes_over tcp
    has 1.log 'warning: data goes over TCP: the RDMA port rxe0:1 cannot be used: .*ulimit -l.* 8 MiB'
    (($(wc -l <1.log) < 8)) || fail "$(cat 1.log)"
    doctor_says problem 'rxe0:1 is not used: .*locked memory'
    has out LimitMEMLOCK

    has 2.log 'data to node 10.77.0.1 goes over TCP'
    COLLD_SOCKET=2.sock doctor_says warning 'no RDMA rail, such as 10.77.0.1'
}

# Host 1 has room for UCX's own pools and for nothing else, so it sends eagerly, and receives in pieces. Then the kernel
# refuses host 2's registrations too.
test_memory_that_cannot_be_registered_is_copied() {
    configure
    start_host 1 with_locked $((128 * 1024))
    start_host 2 with_locked $((1024 * 1024))
    await_hosts
    large_job_crosses_verbs
    doctor_says warning 'could not be registered'
    holds <(grep -c 'cannot register' 1.log) 1

    prlimit --pid "${daemons[2]}" --memlock=$(($(pinned_kib) * 1024))
    large_job_crosses_verbs
    has 2.log 'cannot register .* the kernel refuses it'
    answers status '.resumes == 0' || fail "a link has failed: $(cat 1.log)"
}

test_yes_refuses_to_start_without_rdma() {
    configure 'rdma = yes'
    start_host 1 with_locked 8192
    ends 1 "${daemons[1]}"
    has 1.log 'error: cannot start, since colld.conf has rdma = yes: the RDMA port rxe0:1 cannot be used'
}

test_no_opens_no_device() {
    start_hosts 'rdma = no'
    large_job
    data_goes_over tcp
    ! grep -E 'libibverbs|uverbs' "/proc/${daemons[1]}/maps" || fail "the daemon has loaded the verbs"
    doctor_says ok 'rdma = no'
}

run_tests
