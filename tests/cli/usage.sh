#!/bin/bash
# What collctl does with no daemon: its command line, and keygen.
# shellcheck source-path=SCRIPTDIR source=harness.sh
source "${0%/*}/harness.sh"

test_version_is_printed() {
    exits 0 collctl --version
    has out '^collctl [0-9]+\.[0-9]+\.[0-9]+$'
}

test_bad_usage_exits_2_and_names_the_mistake() {
    refuses 'unknown verb "stats"' stats
    refuses --colour --colour
    refuses 'requires an argument' status --socket
    refuses 'does not expect "extra"' peers extra
    refuses '--timeout belongs to wait-ready' status --timeout 1s
    refuses 'not "soon"' wait-ready --timeout soon
    refuses '--nodes belongs to explain and tune and run' peers --nodes 2
    refuses 'needs a COLLECTIVE' explain
    refuses 'not "big"' explain bcast big
    refuses 'does not expect "6"' explain bcast 1M 6
    refuses 'from 1 to 64, not "65"' run -n 2 --nodes 65 -- true
    refuses 'needs a FILE' keygen
    refuses 'does not expect "two"' keygen one two
    refuses 'needs -n RANKS' run --nodes 2 -- true
    refuses 'starts its own ranks' run -n 1 -- /usr/bin/mpirun.openmpi -n 2 true
    refuses 'needs a PROGRAM' run -n 2 --
    refuses 'not "0"' run -n 0 -- true
    refuses 'not "two"' run -n 2 --nodes two -- true
    refuses 'too long' --socket "$(printf '%0200d' 0)" wait-ready
}

test_no_daemon_exits_3_and_says_where_it_looked() {
    for verb in status peers groups clients why stragglers algorithms tune; do
        exits 3 collctl "$verb"
        has err "no daemon at $COLLD_SOCKET"
    done
    exits 3 collctl wait-ready --timeout 50ms --socket other.sock
    has err "no daemon at other.sock"
}

test_output_that_cannot_be_written_is_a_failure() {
    ! collctl --help >/dev/full 2>err || fail "it succeeded"
    has err "cannot write"
}

test_keygen_writes_a_fresh_private_key() {
    umask 0
    exits 0 collctl keygen one
    exits 0 collctl keygen two --json
    json '. == {key_file: "two"}'
    has one '^[0-9a-f]{64}$'
    holds <(stat -c '%a %s' one) "600 65"
    exits 1 cmp one two
}

test_keygen_never_overwrites() {
    echo old >key
    ln -s elsewhere link
    exits 1 collctl keygen key
    has err "key already exists"
    holds key old
    exits 1 collctl keygen link
    [[ ! -e elsewhere ]]
}

test_a_file_name_that_is_not_utf8_still_makes_json() {
    exits 0 collctl --json keygen $'a\xffb'
    json '.key_file == "a\\xffb"'
}

test_a_closed_directory_exits_5() {
    local nobody=()
    ((EUID != 0)) || find_another_user
    mkdir -m 0 closed
    exits 5 "${nobody[@]}" "$COLLCTL" keygen closed/key
    exits 5 "${nobody[@]}" "$COLLCTL" --socket closed/colld.sock
    rmdir closed
}

run_tests
