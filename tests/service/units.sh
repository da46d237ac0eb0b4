#!/bin/bash
# The packaged units, under a real systemd.
# shellcheck source=hosts.sh
. "$(dirname "$0")/hosts.sh"
enter_lab 3

# Jobs here outlast any delay, so that no test depends on the machine's speed.
readonly LONG_TIMEOUT='peer_timeout = 2min'

logged() {
    on "$1" journalctl --unit colld "${@:3}" | grep -E -- "$2" >/dev/null
}

# is HOST PROPERTY VALUE [UNIT]
is() {
    [[ $(property "$1" "$2" "${@:4}") == "$3" ]]
}

boot_under_a_job() {
    boot host1
    configure host1 '[cluster]' "$LONG_TIMEOUT"
    on host1 systemctl restart colld
    start_job host1 host1 host1
}

test_a_client_starts_a_daemon_that_has_no_key_and_no_port() {
    boot host1
    on host1 systemctl stop colld.service
    is host1 ActiveState inactive
    as_user host1 collctl status
    eventually is host1 ActiveState active
    eventually is host1 StatusText 'groups: 0, processes: 0'

    exits 0 on host1 ps -o user= -p "$(property host1 MainPID)"
    holds out colld
    exits 0 on host1 sh -c 'nft list tables; ss --no-header --listening --tcp --udp'
    holds out ""
    eventually logged host1 'serving at' COLLD_NODE=host1
}

test_the_units_are_valid_and_the_exposure_is_at_most_2() {
    boot host1
    exits 0 on host1 systemd-analyze verify --man=no --recursive-errors=no colld.{service,socket} colld-firewall.service
    holds err ""
    on host1 systemd-analyze security --threshold 20 colld.service
}

# The device is a stand-in with the numbers of /dev/full, so the unit's policy is checked as well.
test_the_sandbox_leaves_rdma_devices_and_other_users_in_view() {
    boot host1
    on host1 sh -c 'mkdir /dev/infiniband && mknod -m 666 /dev/infiniband/uverbs0 c 1 7'
    printf '[Service]\nExecStartPre=sh -c ": <>/dev/infiniband/uverbs0"\n' |
        write host1 /etc/systemd/system/colld.service.d/device.conf
    configure host1 '[daemon]' 'pin = auto' '[cluster]' "$LONG_TIMEOUT"
    on host1 systemctl daemon-reload
    on host1 systemctl restart colld
    is host1 DevicePolicy auto
    is host1 DeviceAllow ''

    start_job host1 host1
    exits 0 on host1 collctl clients
    has out '\buser\b.*\bsteady\b|\bsteady\b.*\buser\b'
    on host1 pkill -STOP --newest --exact steady
    eventually says_stopped
    on host1 pkill -CONT --exact steady
    finish_job
}

says_stopped() {
    [[ $(on host1 collctl why) == *stopped* ]]
}

test_a_job_on_one_node_outlives_kill_9() {
    boot_under_a_job
    local count
    for count in 1 2 3; do
        on host1 kill -KILL "$(property host1 MainPID)"
        eventually is host1 NRestarts $count
        job_goes_on || break
    done
    finish_job
}

# The tests share the lab.
add_second_rail() {
    ip link set host2-1 up 2>/dev/null || "$service/../lab/lab" rail 1
}

has_a_dead_rail() {
    on host1 collctl --json status --local | jq --exit-status '.dead_rails == 1' >/dev/null
}

test_a_crash_and_a_dead_rail_are_reported_although_the_job_goes_on() {
    add_second_rail
    boot_cluster 2 'devices = lan0, lan1' "$LONG_TIMEOUT"
    start_job host1 host2
    on host1 kill -KILL "$(property host1 MainPID)"
    eventually logged host1 'groups resumed after the last daemon crashed'
    ip link set host2-1 down
    eventually has_a_dead_rail
    eventually logged host1 'rail lan1 does not reach node host2'

    exits 1 on host1 collctl doctor
    has out '^warning +resumes +groups resumed after the last daemon crashed'
    has out '^problem +rails +lan1 did not reach host2'
    exits 0 on host1 collctl metrics
    has out '^colld_resumes_total\{cause="crash"\} [1-9]'
    has out '^colld_dead_rails\{device="lan1"\} 1$'
    finish_job
}

test_the_watchdog_replaces_a_frozen_daemon_under_a_job() {
    boot_under_a_job
    printf '[Service]\nWatchdogSec=3s\n' | write host1 /etc/systemd/system/colld.service.d/watchdog.conf
    on host1 systemctl daemon-reload
    on host1 systemctl restart colld
    on host1 kill -STOP "$(property host1 MainPID)"
    eventually logged host1 'Watchdog timeout'
    eventually logged host1 'Scheduled restart'
    finish_job
}

test_fifty_restarts_in_a_row_reach_no_limit() {
    boot_under_a_job
    # shellcheck disable=SC2016
    on host1 sh -ec 'for i in $(seq 50); do systemctl restart colld; done'
    finish_job
}

test_bad_settings_fail_a_restart_by_name_and_a_client_at_once() {
    boot host1
    configure host1 '[daemon]' 'wrokers = 2'
    exits 1 on host1 systemctl restart colld
    eventually logged host1 'colld.conf:2: unknown key "wrokers"'
    exits 3 on host1 systemctl status colld
    has out 'unknown key "wrokers"'
    exits 3 as_user host1 collctl status
    eventually is host1 ActiveState failed colld.socket

    configure host1 '[daemon]' 'workers = 2'
    on host1 systemctl restart colld
    as_user host1 collctl status
}

test_a_cluster_needs_a_key_that_only_root_need_read() {
    boot host1
    configure host1 '[cluster]' 'nodes = host1, host2'
    exits 1 on host1 systemctl restart colld
    eventually logged host1 'no cluster key at /etc/colld/cluster.key'
    is host1 ActiveState failed

    on host1 collctl keygen /etc/colld/cluster.key
    on host1 chmod 644 /etc/colld/cluster.key
    exits 1 on host1 systemctl restart colld
    eventually logged host1 'is open to every user'

    on host1 chmod 600 /etc/colld/cluster.key
    configure host1 '[cluster]' 'nodes = host1, host3'
    on host1 systemctl start colld
    exits 0 on host1 nft list table inet colld
    has out 10.77.0.3
}

has_table() {
    on host1 nft list table inet colld
}

# Leaves host1 a table that admits no other node, and settings that add host2.
outdate_the_table() {
    boot_cluster 2 "$LONG_TIMEOUT"
    configure host1 '[cluster]' 'nodes = host1' "$LONG_TIMEOUT"
    on host1 systemctl restart colld
    has_table >/dev/null
    configure host1 '[cluster]' 'nodes = host[1-2]' "$LONG_TIMEOUT" "$@"
}

# serves_without_a_table VERB PATTERN: the journal must match PATTERN.
serves_without_a_table() {
    on host1 systemctl "$1" colld
    eventually logged host1 "$2"
    start_job host1 host2
    on host1 systemctl reload colld
    on host1 systemctl restart colld
    finish_job
    exits 1 has_table
}

test_the_daemon_needs_no_firewall_with_any_data_port() {
    outdate_the_table 'data_ports = any'
    serves_without_a_table restart 'no rule can guard'
}

test_the_daemon_needs_no_firewall_if_its_unit_is_masked_before_a_restart() {
    outdate_the_table
    on host1 systemctl mask --now colld-firewall
    serves_without_a_table restart 'colld-firewall.service is masked'
}

test_the_daemon_needs_no_firewall_if_its_unit_is_masked_before_a_reload() {
    outdate_the_table
    on host1 systemctl mask colld-firewall
    serves_without_a_table reload 'colld-firewall.service is masked'
}

test_the_daemon_needs_no_firewall_if_nft_refuses_the_rules() {
    outdate_the_table
    write host1 /usr/local/sbin/nft <<'END'
#!/bin/sh
[ "$1" = -f ] || exec /usr/sbin/nft "$@"
echo "Error: not supported" >&2
exit 1
END
    on host1 chmod +x /usr/local/sbin/nft
    serves_without_a_table reload 'no firewall.*nft has refused'
}

test_the_daemon_needs_no_firewall_if_nft_is_not_installed() {
    outdate_the_table
    on host1 nft flush ruleset
    on host1 dpkg --remove nftables
    on host1 systemctl restart colld
    eventually logged host1 'no firewall.*nftables is not installed'
    on host1 systemctl reload colld
    start_job host1 host2
    finish_job
}

test_a_table_that_was_loaded_by_hand_stays_if_the_unit_is_masked() {
    boot_cluster 1
    on host1 systemctl mask --now colld-firewall
    on host1 systemctl restart colld
    on host1 sh -c 'collctl firewall | nft -f -'
    on host1 systemctl restart colld
    on host1 systemctl reload colld
    has_table
}

test_a_name_that_does_not_resolve_keeps_no_daemon_down_and_its_node_can_join_at_once() {
    local host
    boot_cluster 2 "$LONG_TIMEOUT"
    for host in host1 host2; do
        configure $host '[cluster]' 'nodes = host1, host2, late' "$LONG_TIMEOUT"
    done
    on host1 systemctl restart colld
    on host2 systemctl reload colld
    on host2 systemctl reload colld
    eventually retries host2 1
    eventually logged host1 'cannot look up node "late"'
    exits 0 has_table
    has out 10.77.0.2
    start_job host1 host2
    finish_job

    boot host3
    copy_key host1 host3
    configure host3 '[cluster]' 'nodes = host1, host2, late' "$LONG_TIMEOUT"
    exits 0 on host3 bash -c ': <>/dev/tcp/host1/7470'
    for host in host{1..3}; do
        on "$host" sh -c 'echo 10.77.0.3 late >>/etc/hosts'
    done
    on host3 systemctl restart colld
    start_job host{1..3}
    finish_job
    eventually logged host1 'now has every node'
    eventually retries host1 0
    on host3 ip address add 10.77.0.99/24 dev lan0
    exits 7 on host3 curl --silent --interface 10.77.0.99 http://host1:7470
}

# retries HOST COUNT: succeeds if COUNT processes are waiting for a name to resolve.
retries() {
    (($(on "$1" pgrep --count --parent 1 --full 'load-firewall retry') == $2))
}

# host2 drops the queries, and each lookup would wait for minutes.
test_a_silent_name_server_holds_up_no_restart() {
    outdate_the_table
    on host2 nft 'table ip drops { chain in { type filter hook input priority 0; udp dport 53 drop; }; }'
    printf '%s\n' 'nameserver 10.77.0.2' 'options timeout:30 attempts:5' | write host1 /etc/resolv.conf
    on host1 sed -i 's/^hosts: .*/& dns/' /etc/nsswitch.conf
    configure host1 '[cluster]' 'nodes = host1, host2, late' "$LONG_TIMEOUT"
    configure host2 '[cluster]' 'nodes = host1, host2, late' "$LONG_TIMEOUT"
    on host2 systemctl reload colld

    on host1 timeout 60 systemctl restart colld
    eventually logged host1 'no firewall.*looking the nodes up'
    exits 1 has_table
    on host1 timeout 60 systemctl reload colld
    exits 0 on host1 collctl --json status --local
    json '.nodes == 3'
}

test_a_reload_adds_a_node_to_the_daemons_and_their_firewalls_under_a_job() {
    boot_cluster 2 "$LONG_TIMEOUT"
    start_job host1 host2
    local host pid
    pid=$(property host1 MainPID)

    configure host1 '[cluster]' 'nodes = host['
    exits 1 on host1 systemctl reload colld
    eventually logged host1 'colld.conf:2: nodes'
    configure host1 '[cluster]' 'nodes = host2, host3' "$LONG_TIMEOUT"
    exits 1 on host1 systemctl reload colld
    exits 0 has_table
    has out 10.77.0.1
    exits 0 on host1 collctl --json status --local
    json '.nodes == 2'

    boot host3
    copy_key host1 host3
    for host in host{1..3}; do
        configure "$host" '[cluster]' 'nodes = host[1-3]' "$LONG_TIMEOUT"
    done
    on host3 systemctl restart colld
    on host1 systemctl reload colld
    on host2 systemctl reload colld
    finish_job
    is host1 MainPID "$pid"

    start_job host{1..3}
    finish_job
}

test_a_nodes_file_reaches_the_daemon_and_its_firewall() {
    boot_cluster 2 "$LONG_TIMEOUT"
    printf 'host%s\n' 1 2 3 | write host1 /etc/colld/nodes
    configure host1 '[cluster]' 'nodes_file = nodes' "$LONG_TIMEOUT"
    on host1 systemctl reload colld
    exits 0 has_table
    has out 10.77.0.3
    exits 0 on host1 collctl --json status --local
    json '.nodes == 3'
}

test_the_firewall_guards_the_ports_in_use_until_a_restart() {
    boot_cluster 1
    configure host1 '[cluster]' 'nodes = host1, host2' 'data_ports = 8000-8099'
    on host1 systemctl reload colld
    eventually logged host1 'the change of data_ports needs a restart'
    exits 0 has_table
    has out 7598
    has out 10.77.0.2

    # A daemon keeps its list of nodes with its port.
    configure host1 '[cluster]' 'nodes = host1, host3' 'data_ports = 8000-8099' 'port = 7400'
    on host1 systemctl reload colld
    on host1 systemctl restart colld-firewall
    exits 0 has_table
    has out '10.77.0.2 \. 7470'

    on host1 systemctl restart colld
    exits 0 has_table
    has out 8000-8099
    has out '10.77.0.3 \. 7400'

    configure host1
    on host1 systemctl reload colld
    has_table
    on host1 systemctl restart colld
    exits 1 has_table
}

test_the_firewall_admits_the_device_that_the_daemon_has_from_ucx_net_devices() {
    local host
    add_second_rail
    boot_cluster 2 "$LONG_TIMEOUT"
    printf '[Service]\nEnvironment=UCX_NET_DEVICES=lan1\n' | write host1 /etc/systemd/system/colld.service.d/ucx.conf
    on host1 systemctl daemon-reload
    echo UCX_NET_DEVICES=lan1 | write host2 /etc/default/colld
    for host in host1 host2; do
        on $host systemctl restart colld
    done
    on host2 rm /etc/default/colld
    on host2 systemctl reload colld
    for host in host1 host2; do
        exits 0 on $host nft list table inet colld
        has out 10.77.1.0/24
    done
    start_job host1 host2
    finish_job
}

test_the_table_comes_back_when_nftables_is_reloaded_or_restarted() {
    boot_cluster 1
    echo 'flush ruleset' | write host1 /etc/nftables.conf
    on host1 systemctl start nftables
    on host1 systemctl reload nftables
    eventually has_table

    configure host1 '[cluster]' 'nodes = host['
    on host1 systemctl restart nftables
    eventually has_table
}

test_the_sandbox_lets_the_metrics_be_served() {
    boot host1
    configure host1 '[metrics]' 'listen = 127.0.0.1:9470'
    on host1 systemctl restart colld
    exits 0 as_user host1 curl --silent --fail http://127.0.0.1:9470/metrics
    has out '^colld_'
}

test_the_journal_finds_a_line_by_its_group_and_user() {
    boot_under_a_job
    on host1 pkill -KILL --newest --exact steady
    eventually logged host1 'group "steady"' COLLD_NODE=host1 COLLD_GROUP=steady COLLD_UID=1000
}

test_the_log_of_ucx_reaches_the_journal() {
    boot_cluster 1
    echo UCX_LOG_LEVEL=debug | write host1 /etc/default/colld
    on host1 systemctl restart colld
    eventually logged host1 'UCX: ' COLLD_NODE=host1
}

test_a_user_runs_a_daemon_without_root() {
    boot host1
    on host1 systemctl disable --now colld.socket colld.service
    on host1 systemctl start user@1000
    as_user host1 systemctl --user enable --now colld.socket
    as_user host1 collctl status
    exits 0 on host1 ps -o user= -C colld
    holds out user

    as_user host1 sh -c "printf '[cluster]\n$LONG_TIMEOUT\n' >>.config/colld/colld.conf"
    as_user host1 systemctl --user reload colld
    as_user host1 systemctl --user restart colld
    start_job host1 host1
    as_user host1 systemctl --user restart colld
    finish_job
}

run_tests
