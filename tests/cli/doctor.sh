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
    found peers problem "${nodes[1]} has another list" "same list of nodes"
    found peers problem "another cluster key" "key_file"
}

# lacks TEXT: no finding has it.
lacks() {
    json --arg text "$1" 'all(.findings[]; .finding | contains($text) | not)'
}

# add_node NAME: starts a node that the running ones have not loaded, and makes COLLD_SOCKET its socket.
add_node() {
    local node=${#nodes[@]}
    nodes+=("$1")
    echo "$1" >>nodes
    start_node "$node"
    COLLD_SOCKET=$PWD/$node.sock
    collctl wait-ready
}

# Which of two nodes keeps its connection depends on the order of their names, so both orders are tried.
test_both_sides_name_a_node_that_was_added_before_a_reload() {
    local host
    start_nodes 1
    use_nodes_file
    for host in 127.0.0.10 localhost; do
        add_node "$host:$(free_port)"
        examine 1
        found peers problem "${nodes[0]}: it does not list this node" 'reload colld" there'
        examine 1 --socket 0.sock
        found peers problem "${nodes[-1]} holds the cluster key" reload
        found settings problem "list of nodes on disk" reload
    done

    for node in 0 1; do
        exits 0 collctl reload --socket "$node.sock"
    done
    examine 0 --socket 0.sock
    examine 0
}

test_a_caller_without_the_key_learns_nothing_of_the_list_and_is_no_problem() {
    start_nodes 1
    use_nodes_file
    rm key
    collctl keygen key
    add_node "127.0.0.1:$(free_port)"
    examine 1
    found peers problem "another cluster key"
    lacks "does not list"
    echo "${nodes[0]}" >nodes
    examine 0 --socket 0.sock
}

test_changed_settings_need_a_reload_or_a_restart_and_a_touched_file_neither() {
    start_nodes 2
    use_nodes_file
    restart_node 1
    printf '%s\n' "# reordered" "${nodes[1]}" "${nodes[0]}" >nodes
    echo "port = 7470" >>colld.conf
    examine 0
    lacks "on disk"

    printf '[daemon]\nlending = no\nworkers = 2\n' >>colld.conf
    examine 0
    found settings warning "on disk: lending" reload
    found settings warning "on disk: workers" restart
    exits 0 collctl reload
    examine 0
    lacks lending
    found settings warning "on disk: workers" restart
}

test_a_nodes_file_that_only_the_daemon_cannot_read_is_a_problem() {
    find_another_user
    start_nodes 1
    use_nodes_file
    stop_node 0
    chown 65534 key
    rm -f 0.sock*
    start_node 0 "${nobody[@]}"
    collctl wait-ready
    chmod 600 nodes
    examine 1
    found settings problem "nodes: Permission denied" "daemon's user"
}

test_a_replaced_or_deleted_executable_needs_a_restart() {
    cp "$COLLD" first
    ln -s first colld
    COLLD=$PWD/colld start_daemon
    touch first
    examine 0
    lacks replaced

    cp first second
    ln -sf second colld
    examine 0
    found program warning "$PWD/colld has been replaced" restart
    ln -sf first colld
    mv second first
    examine 0
    found program warning replaced restart
    rm first
    examine 0
    found program warning deleted restart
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
    found settings unchecked "those on disk" sudo
}

run_tests
