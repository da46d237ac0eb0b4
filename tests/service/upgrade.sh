#!/bin/bash
# Upgrades that change a version: from the last release's packages, in $RELEASED_PACKAGES, and to imagined later ones.
# shellcheck source=hosts.sh
. "$(dirname "$0")/hosts.sh"
enter_lab 2

readonly LONG_TIMEOUT='peer_timeout = 2min'
readonly OTHERS=(libcolld-mpi-{openmpi,mpich} python3-colld)

# boot_released COUNT [LINE...]
boot_released() {
    PACKAGES=${RELEASED_PACKAGES:?} boot_cluster "$1" "$LONG_TIMEOUT" "${@:2}"
}

# runs_installed_daemon HOST: and not one whose file has been replaced.
runs_installed_daemon() {
    [[ $(on "$1" readlink "/proc/$(property "$1" MainPID)/exe") == /usr/bin/colld ]]
}

# upgrade HOST [DIRECTORY]: must succeed, and restart the daemon.
upgrade() {
    local daemon
    daemon=$(property "$1" MainPID)
    exits 0 install_packages "$1" "${2-$PACKAGES}"
    [[ $(property "$1" MainPID) != "$daemon" ]] || fail "the daemon was not restarted: $(cat err)"
    runs_installed_daemon "$1"
}

# All that a refused upgrade must leave alone. dpkg has ldconfig run, and Python's files compiled, in any case.
state_of() {
    property "$1" InvocationID
    on "$1" dpkg --triggers-only --pending >/dev/null
    on "$1" dpkg --audit
    on "$1" dpkg --list '*colld*' | grep -v '^[ui]n'
    on "$1" find /etc/{colld,systemd} /usr/{bin,include,lib,libexec} /var/{cache,lib/dpkg/info} \
        -path '*coll[cd]*' ! -type d ! -name '*.pyc' -printf '%p %s %C@\n'
}

# refused HOST COMMAND...: leaves what it has said in the file err.
refused() {
    state_of "$1" >before
    ! "${@:2}" >out 2>err || fail "${*:2} has succeeded: $(cat out err)"
    has err 'nothing has been changed'
    state_of "$1" | diff before -
}

# names_the_job HOST: the file err names the job of start_job, with its pids on that host and no others.
names_the_job() {
    has err "^  group \"steady\" of user user \(running\), pids on this node: $(on "$1" pgrep -d ' ' --exact steady)\$"
}

# upgrade_by_apt HOST PACKAGE...
upgrade_by_apt() {
    copy_packages "$1" "$PACKAGES" "${@:2}"
    on "$1" mkdir -p /etc/apt/{apt.conf,preferences}.d /var/{cache/apt/archives,lib/apt/lists}/partial /var/log/apt
    on "$1" sh -c 'apt-get install --yes -o Dpkg::Use-Pty=0 /tmp/packages/*.deb'
}

test_a_job_across_nodes_holds_every_package_back_until_it_has_ended() {
    local name
    boot_released 2
    install_packages host1 "$RELEASED_PACKAGES" libcolld-mpi-openmpi python3-colld
    start_job host1 host2 host1

    refused host1 upgrade_by_apt host1 "${OTHERS[@]}"
    names_the_job host1
    has err 'the peer protocol changes from version 6 to'
    for name in colld libcolld0 libcolld-dev "${OTHERS[@]}"; do
        refused host1 on host1 dpkg --install "/tmp/packages/$name.deb"
    done
    finish_job

    upgrade_by_apt host1 "${OTHERS[@]}"
    runs_installed_daemon host1
    exits 0 on host1 sh -c 'dpkg --audit; find /var/cache -name "coll*"'
    holds out ""
}

test_a_join_holds_the_upgrade_back() {
    local name='a "b", {"name": \n'
    boot_released 2
    as_user host1 COLLD_JOB="$name" COLLD_RANK=0 COLLD_SIZE=2 colld-bench barrier -n 2 &
    eventually is_joining host1
    refused host1 install_packages host1 "$PACKAGES"
    grep -F "  group $(jq -n --arg name "$name" '$name') of user user (joining), pids on this node: $(
        on host1 pgrep --exact colld-bench)" err
    as_user host2 COLLD_JOB="$name" COLLD_RANK=1 COLLD_SIZE=2 colld-bench barrier -n 2
    ends 0 $!
}

is_joining() {
    [[ $(on "$1" collctl groups) == *joining* ]]
}

test_a_job_on_one_node_holds_the_upgrade_back() {
    boot_released 2
    start_job host1 host1
    refused host1 install_packages host1 "$PACKAGES"
    names_the_job host1
    finish_job
    upgrade host1
}

settings_of() {
    on "$1" sh -c 'cd /etc && sha256sum colld/* default/colld && stat --format "%n %a %U" colld/* default/colld'
    on "$1" collctl --json explain allreduce 1M | jq --compact-output '[.rule, .algorithm, .agreement_radix]'
    on "$1" collctl --json wait-ready | jq --compact-output '[.node, .nodes, .lending]'
}

# says_unreachable HOST: HOST must report that its peer is unreachable.
says_unreachable() {
    [[ $(on "$1" collctl peers) == *unreachable* ]]
}

test_an_idle_cluster_is_upgraded_node_by_node_and_keeps_its_settings() {
    local host daemon
    boot_released 2 '[daemon]' 'lending = no' '[tuning]' 'latency = 7us' \
        '[rule large]' 'collective = allreduce' 'algorithm = ring'
    for host in host1 host2; do
        echo "COLLD_OPTIONS=\"--name $host\"" | write $host /etc/default/colld
        settings_of $host >$host.settings
    done
    has host1.settings '^\["large","ring",'
    start_job host1 host2
    finish_job

    # While the releases differ, each daemon refuses the other, and serves its own node.
    start_job host2 host2
    daemon=$(property host2 MainPID)
    upgrade host1
    eventually says_unreachable host1
    eventually says_unreachable host2
    exits 1 on host1 collctl doctor
    has out 'if it still runs colld 0.1.0, upgrade it'
    finish_job
    start_job host1 host1
    finish_job
    [[ $(property host2 MainPID) == "$daemon" && $(property host1 NRestarts) == 0 ]] || fail "a daemon has crashed"

    upgrade host2
    for host in host1 host2; do
        settings_of $host | diff $host.settings -
        on $host nft list table inet colld >/dev/null
    done
    start_job host1 host2
    finish_job
    exits 0 on host1 collctl doctor
}

test_the_check_starts_no_daemon() {
    boot_released 1
    on host1 systemctl stop colld.service
    copy_packages host1 "$PACKAGES"
    on host1 dpkg --unpack --recursive /tmp/packages
    [[ $(property host1 ActiveState) == inactive ]] || fail "the daemon has been started"
    on host1 dpkg --configure --pending
    runs_installed_daemon host1
}

test_a_frozen_daemon_holds_the_upgrade_back() {
    boot_released 1
    printf '[Service]\nWatchdogSec=0\n' | write host1 /etc/systemd/system/colld.service.d/watchdog.conf
    on host1 systemctl daemon-reload
    on host1 systemctl restart colld
    copy_packages host1 "$PACKAGES"
    on host1 kill -STOP "$(property host1 MainPID)"
    refused host1 on host1 timeout 60 dpkg --install /tmp/packages/libcolld0.deb
    has err 'cannot tell which jobs are running, since the daemon does not answer'
    on host1 kill -CONT "$(property host1 MainPID)"
    upgrade host1
}

# expects KEY: edits the package in tree/ to declare version 99 for KEY.
expects() {
    find tree/DEBIAN -name 'p*inst' -exec sed -i -E "s/( $1 [0-9]+) [0-9]+\$/\\1 99/" {} +
}

test_a_job_that_begins_during_the_upgrade_keeps_the_old_daemon() {
    boot_cluster 2 "$LONG_TIMEOUT"
    make_newer expects peer_version
    copy_packages host1 newer
    on host1 dpkg --unpack /tmp/packages/libcolld{0,-dev}.deb
    start_job host1 host2
    exits 0 on host1 sh -c 'dpkg --unpack /tmp/packages/colld.deb && dpkg --configure --pending'
    names_the_job host1
    has err 'colld has not been restarted'
    finish_job
    on host1 systemctl restart colld
    runs_installed_daemon host1
}

test_the_other_versions_matter_to_a_job_on_one_node() {
    local key
    boot host1
    start_job host1 host1
    for key in saved_version board_version socket_version; do
        make_newer expects $key
        refused host1 install_packages host1 newer
        names_the_job host1
        has err "changes from version $(on host1 collctl --json status | jq .$key) to 99"
    done
    finish_job
    upgrade host1 newer
}

# As if the socket protocol had changed, collctl can no longer talk to the old daemon.
break_collctl() {
    [[ ! -f tree/usr/bin/collctl ]] || cp /bin/false tree/usr/bin/collctl
}

test_the_old_daemon_is_asked_with_its_own_collctl() {
    boot host1
    make_newer break_collctl
    upgrade host1 newer
}

# Leaves ucx.deb, after which every new process finds that UCX has the version given.
make_ucx() {
    mkdir -p tree/{DEBIAN,etc,usr/lib}
    cc -shared -fPIC -o tree/usr/lib/ucx-version.so -x c - <<END
const char *ucp_get_version_string(void) { return "$1.$2.$3"; }
void ucp_get_version(unsigned *major, unsigned *minor, unsigned *patch) { *major = $1, *minor = $2, *patch = $3; }
END
    echo /usr/lib/ucx-version.so >tree/etc/ld.so.preload
    printf '%s\n' 'Package: ucx-version' "Version: $1.$2.$3" 'Architecture: all' 'Maintainer: none' 'Description: none' \
        >tree/DEBIAN/control
    chmod -R go+rX,go-w tree
    dpkg-deb --build -Znone tree ucx.deb
    rm -r tree
    write host1 /tmp/ucx.deb <ucx.deb
}

test_another_ucx_matters_to_a_job_across_nodes_and_another_patch_level_does_not() {
    local major minor
    boot_cluster 2 "$LONG_TIMEOUT"
    IFS=. read -r major minor _ < <(on host1 collctl --json status | jq --raw-output .ucx_version)
    start_job host1 host2
    make_newer

    make_ucx "$major" 99 0
    on host1 dpkg --install /tmp/ucx.deb
    refused host1 install_packages host1 newer
    names_the_job host1
    has err "UCX changes from version $major.$minor to $major.99"

    make_ucx "$major" "$minor" 99
    on host1 dpkg --install /tmp/ucx.deb
    upgrade host1 newer
    finish_job
}

# Makes a package of tree/ that was built with UCX 9.0, and so depends on it.
needs_later_ucx() {
    sed -i -E 's/&& echo [0-9.]+; \}/\&\& echo 9.0.0; }/' tree/DEBIAN/preinst
}

test_a_ucx_that_comes_in_the_same_run_loses_no_job() {
    boot_cluster 2 "$LONG_TIMEOUT"
    start_job host1 host2
    make_newer needs_later_ucx
    refused host1 install_packages host1 newer
    has err 'UCX changes from version .* to 9.0'

    make_newer
    make_ucx 1 99 0
    copy_packages host1 newer
    exits 0 on host1 sh -c 'dpkg --install /tmp/packages/*.deb /tmp/ucx.deb'
    names_the_job host1
    has err 'colld has not been restarted'
    finish_job
}

run_tests
