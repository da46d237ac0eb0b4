#!/bin/bash
# collctl doctor. firewall.sh tests it on loaded rules and on devices that fail.
# shellcheck disable=SC2016 # jq expands its own variables
# shellcheck source-path=SCRIPTDIR source=cluster.sh
source "${0%/*}/cluster.sh"

# examine STATUS [OPTION...]: runs the doctor. Every check that does not pass must give advice.
examine() {
    exits "$1" collctl doctor --json "${@:2}"
    json 'all(.findings[]; (.level == "ok") == (.advice == null))'
}

# found CHECK LEVEL TEXT [ADVICE]
found() {
    json --arg check "$1" --arg level "$2" --arg text "$3" --arg advice "${4:-}" 'any(.findings[];
        .check == $check and .level == $level and (.finding | contains($text)) and (.advice // "" | contains($advice)))'
}

test_a_lone_daemon_is_well() {
    start_daemon
    examine 0
    found socket ok "pid $daemon"
    found settings ok "stands alone"
    exits 0 collctl doctor
    has out "^ok +socket +colld "
    has out "^0 problems"
}

test_without_a_daemon_it_checks_the_file_the_key_and_the_devices() {
    printf '[cluster]\nnodez = 127.0.0.1\n' >colld.conf
    examine 3 --config colld.conf
    found socket problem "there is no socket" "systemctl start"
    found settings problem 'colld.conf:2: unknown key "nodez"'

    printf '[cluster]\nnodes = 127.0.0.1\nkey_file = key\ndevices = absent0\n' >colld.conf
    examine 3 --config colld.conf
    found key problem "No such file" "collctl keygen"
    found devices problem "no device absent0"
    install -m 600 <(echo abc) key
    examine 3 --config colld.conf
    found key problem "not 64 hexadecimal digits"
    rm key
    collctl keygen key
    chmod o+r key
    examine 3 --config colld.conf
    found key problem "open to every user" chmod

    chmod o= key
    sed -i /devices/d colld.conf
    examine 3 --config colld.conf
    found key ok private
    found devices ok "has its devices"
}

test_a_socket_that_a_killed_daemon_has_left_is_named() {
    start_daemon
    kill -KILL "$daemon"
    ends 137 "$daemon"
    examine 3 --config /dev/null
    found socket problem "though the file is there"
}

test_a_file_that_has_gone_bad_under_a_running_daemon_is_a_problem() {
    start_nodes 1
    echo "nonsense = 1" >>colld.conf
    mkdir elsewhere
    cd elsewhere || exit
    examine 1
    found settings problem nonsense
}

test_each_peer_is_tried_and_its_trouble_has_a_remedy() {
    start_nodes 4
    examine 0
    json '[.findings[] | select(.check == "peers")] | length == 3'
    found firewall warning "data_ports = any"

    stop_node 0
    sed -i "s/^nodes = .*/& 127.0.0.1:$(free_port)/" colld.conf
    restart_node 1
    rm key
    collctl keygen key
    restart_node 2
    sed -i "s/^nodes = .*/nodes = ${nodes[*]}/" colld.conf
    examine 1
    found peers problem "${nodes[0]} cannot be reached" "start colld there"
    found peers problem "${nodes[1]} has another list" "same colld.conf"
    found peers problem "another cluster key" "key_file"
}

test_tight_limits_are_warned_of() {
    ulimit -n 1000
    start_nodes 1 $'[limits]\ngroups_per_user = 1'
    start_rank 0 0/1 $STAY
    eventually finds '.state == "running"'
    examine 0
    found limits warning "only 1000 files" LimitNOFILE
    found limits warning "100% of its limit of groups" groups_per_user
}

test_another_user_is_told_what_only_root_can_check() {
    find_another_user
    start_nodes 1
    exits 0 "${nobody[@]}" "$COLLCTL" doctor --json
    found key unchecked "may not read" sudo
}

run_tests
