#!/bin/bash
# collctl reload, as its user sees it.
# shellcheck disable=SC2016 # jq expands its own variables
# shellcheck source-path=SCRIPTDIR source=cluster.sh
source "${0%/*}/cluster.sh"

start_configured() {
    printf '[daemon]\nlending = yes\n' >colld.conf
    CONFIG=colld.conf start_daemon
}

test_it_names_what_was_applied_and_what_needs_a_restart() {
    start_configured
    exits 0 collctl reload
    holds out "reloaded colld.conf; nothing has changed"
    printf '[daemon]\nlending = no\nworkers = 2\n' >colld.conf
    exits 0 collctl reload --json
    json '. == {file: "colld.conf", applied: ["lending"], needs_restart: ["workers"]}'
    answers status '.lending == false'
    exits 0 collctl reload
    has out '^left for "systemctl restart colld": workers$'
}

test_a_bad_file_exits_1_and_the_old_settings_stay() {
    start_configured
    printf '[daemon]\nlending = no\nwokers = 2\n' >colld.conf
    exits 1 collctl reload --json
    holds out ""
    has err 'the old settings stay: .*colld.conf:3: unknown key "wokers"'
    answers status .lending
}

test_a_nodes_file_is_read_again_and_a_bad_one_keeps_the_old_list() {
    start_nodes 2
    use_nodes_file
    restart_node 1
    start_rank 0 0/2 barrier
    start_rank 1 1/2 barrier
    ends 0 $!

    echo "127.0.0.1:$(free_port)" >>nodes
    exits 0 collctl reload --json
    json '.applied == ["nodes"]'
    echo 'node[1-' >>nodes
    exits 1 collctl reload
    has err 'the old settings stay: colld.conf:4: nodes_file: /.*/nodes:4: .*bad range'
    : >nodes
    exits 1 collctl reload
    has err 'nodes lists no nodes'
    answers status '.nodes == 3'
}

test_a_list_that_a_comment_cuts_short_is_told_of_at_a_check_a_start_and_a_reload() {
    printf '[rule r]\ndepth = 2\ncollective = bcast ; gather\n' >colld.conf
    exits 0 "$COLLD" --config colld.conf --check-config
    says err 'colld.conf:3: collective is only "bcast", since "; gather" is a comment'

    "$COLLD" --config colld.conf --socket "$PWD/0.sock" 2>0.log &
    collctl wait-ready --socket 0.sock
    says 0.log '"; gather" is a comment'
    sed -i 's/; gather/# scatter/' colld.conf
    exits 0 collctl reload --socket 0.sock
    says 0.log '"# scatter" is a comment'
}

test_another_user_exits_5_unless_in_the_admin_group() {
    find_another_user
    start_configured
    printf '[daemon]\nlending = no\nadmin_group = 65534\n' >colld.conf
    exits 5 "${nobody[@]}" "$COLLCTL" reload
    answers status .lending
    exits 0 collctl reload
    exits 0 "${nobody[@]}" "$COLLCTL" reload
}

test_a_line_of_a_megabyte_needs_no_large_stack() {
    local setting
    for setting in '[cluster]\nnodes' '[cluster]\ndevices' '[metrics]\nlisten' '[rule r]\nsize' '[rule r]\ncollective'; do
        { printf '%b = ' "$setting" && head -c 1M /dev/zero | tr '\0' x && echo :1; } >long.conf
        exits 1 prlimit --stack=$((256 << 10)) "$COLLD" --config long.conf --check-config
        has err 'long.conf:2: '
    done
}

run_tests
