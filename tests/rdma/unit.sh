#!/bin/bash
# RDMA under the real unit's sandbox. This runs inside the machine of ./vm, and installs colld there.
# shellcheck source-path=SCRIPTDIR source=hosts.sh
source "${0%/*}/hosts.sh"
: "${UNIT:?}" "${UNIT_SOURCES:?}"
readonly units=/etc/systemd/system

# The unit's sandbox hides home directories, in which a build may be. So the programs get their own libraries.
install_programs() {
    local directory program
    directory=$(sed -n 's|^ExecStart=\(.*\)/colld .*|\1|p' "$UNIT")
    install -D --target-directory "$directory" "$COLLD" "$COLLCTL"
    program=$(ldd "$COLLD" | awk '/libucp/ { print $3 }')
    mkdir -p /opt/ucx
    mount --bind "${program%/*}" /opt/ucx
}

# install_unit HOST: as hostHOST.service, since a daemon waits for a peer's restart only under systemd.
install_unit() {
    local unit=$units/host$1
    sed "s/colld\.socket/host$1.socket/" "$UNIT" >"$unit.service"
    sed "s|^ListenStream=.*|ListenStream=/run/host$1.sock|" "$UNIT_SOURCES/colld.socket" >"$unit.socket"
    ln -s "/run/host$1.sock" "$1.sock"
    mkdir "$unit.service.d"
    printf '%s\n' '[Service]' "Environment='COLLD_OPTIONS=--name 10.77.0.$1' LD_LIBRARY_PATH=/opt/ucx" \
        "StandardError=append:$PWD/$1.log" >"$unit.service.d/test.conf"
}

# The machine needs none of the stock units.
boot() {
    rm -rf $units /usr/lib/systemd/system/*.wants /usr/lib/systemd/system-generators
    mkdir $units
    printf '[Unit]\nDefaultDependencies=no\n' >$units/sysinit.target
    printf '[Unit]\nWants=host1.service host2.service\n' >$units/test.target
    install_unit 1
    install_unit 2
    systemd-sysusers "$UNIT_SOURCES/colld.sysusers" 2>/dev/null
    install -D --mode 600 key /etc/colld/cluster.key
    grep -v key_file colld.conf >/etc/colld/colld.conf

    env -i container=vm unshare --pid --fork --kill-child --mount-proc --propagation shared \
        /lib/systemd/systemd --unit=test.target &
    manager=$!
}

systemctl() {
    nsenter --target "$(pgrep --parent "$manager")" --pid --mount systemctl "$@"
}

test_a_job_crosses_verbs_and_outlives_a_crash() {
    configure 'rdma = yes'
    install_programs
    boot
    await_hosts
    large_job_crosses_verbs

    local daemon before
    daemon=$(pgrep --newest --uid colld --exact colld)
    has "/proc/$daemon/status" '^CapBnd:\s0+$'
    has "/proc/$daemon/status" '^Seccomp:\s2$'

    before=$(received_packets)
    run_bench allreduce -b 2M -e 2M -n 8 -w 0 &
    until (($(received_packets) > before + 300)); do sleep 0.05; done
    systemctl kill --signal KILL host1
    ends 0 $!
    answers status '.resumes > 0' || fail "the job did not resume"
    large_job_crosses_verbs
}

run_tests
