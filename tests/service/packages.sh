#!/bin/bash
# The Debian packages: using, upgrading and removing them.
# shellcheck source=hosts.sh
. "$(dirname "$0")/hosts.sh"
enter_lab 2

readonly hello=$service/../../docs/examples/hello.c

# Changes if the socket is made again, or its unit started again.
socket_identity() {
    on "$1" stat --format %i /run/colld/colld.sock
    property "$1" InvocationID colld.socket
}

# greeted RANKS: the file out has the lines of hello.c.
greeted() {
    (($(grep -c "of $1 gave .*the sum is $(($1 * ($1 + 1) / 2))\$" out) == $1)) || fail "not $1 greetings: $(cat out)"
}

test_an_upgrade_of_each_host_restarts_its_daemon_under_a_job() {
    local host socket daemon
    boot_cluster 2 'peer_timeout = 2min'
    start_job host1 host2 host1
    make_newer
    for host in host1 host2; do
        socket=$(socket_identity $host) daemon=$(property $host MainPID)
        install_packages $host newer
        job_goes_on || break
        [[ $(socket_identity $host) == "$socket" ]] || fail "the socket was restarted"
        [[ $(property $host MainPID) != "$daemon" ]] || fail "the daemon was not restarted"
        exits 0 on $host readlink "/proc/$(property $host MainPID)/exe"
        holds out /usr/bin/colld
    done
    finish_job
}

test_an_upgrade_over_bad_settings_leaves_the_old_daemon_its_job() {
    boot host1
    start_job host1 host1
    make_newer
    configure host1 '[daemon]' 'wrokers = 2'
    exits 0 install_packages host1 newer
    has err 'unknown key "wrokers"'
    has err 'colld has not been restarted'
    finish_job
}

test_a_name_that_does_not_resolve_holds_up_no_upgrade() {
    local daemon
    boot_cluster 1
    start_job host1 host1
    make_newer
    daemon=$(property host1 MainPID)
    configure host1 '[cluster]' 'nodes = host1, nowhere.invalid'
    install_packages host1 newer
    [[ $(property host1 MainPID) != "$daemon" ]] || fail "the daemon was not restarted"
    finish_job
}

test_removal_stops_everything_but_the_firewall_and_a_purge_takes_the_settings_too() {
    boot_cluster 1
    on host1 dpkg --remove colld
    exits 1 on host1 pgrep --exact colld
    on host1 nft list table inet colld >/dev/null
    exits 0 on host1 sh -c 'systemctl list-units --no-legend "colld*"; find /run -name "colld*"'
    holds out ""
    on host1 ls /etc/colld/{colld.conf,cluster.key}

    on host1 dpkg --purge colld libcolld-dev libcolld0
    exits 0 on host1 find /etc /usr/bin /usr/lib/systemd /usr/libexec /var/{cache,lib/systemd} -name '*colld*'
    holds out ""
}

test_a_user_compiles_the_example_and_runs_it() {
    boot host1
    compile host1 "$hello"
    exits 0 as_user host1 collctl run -n 4 -- ./hello
    greeted 4
    exits 0 as_user host1 mpirun.openmpi --oversubscribe -n 3 ./hello
    greeted 3
    exits 0 as_user host1 mpiexec.mpich -genv COLLD_JOB hello -n 2 ./hello
    greeted 2
}

# Its own users, pids, network, IPC and files, with nothing of the host's but /usr and the socket.
test_the_example_runs_in_containers_that_have_only_the_socket() {
    boot host1
    compile host1 "$hello"
    write host1 /home/user/contain <<'END'
set -e
mount -t tmpfs container root
cd root
mkdir -p usr run/colld
ln -s usr/lib usr/lib64 .
mount --rbind /usr usr
mount --bind /run/colld run/colld
cp ../hello .
exec chroot . /hello
END
    as_user host1 mkdir root
    exits 0 as_user host1 collctl run -n 3 -- \
        unshare --map-root-user --mount --pid --fork --net --ipc --uts sh contain
    greeted 3
}

test_the_shims_and_python_find_the_daemon() {
    boot host1 libcolld-mpi-{openmpi,mpich} python3-colld
    write host1 /home/user/barrier.c <<'END'
#include <mpi.h>
int main(void) { return MPI_Init(0, 0) || MPI_Barrier(MPI_COMM_WORLD) || MPI_Finalize(); }
END
    local family
    for family in openmpi mpich; do
        as_user host1 mpicc.$family barrier.c
        exits 0 as_user host1 OMPI_MCA_rmaps_base_oversubscribe=1 mpiexec.$family -n 2 \
            env COLLD_REPORT=1 LD_PRELOAD=libcolld-mpi-$family.so ./a.out
        has err 'offloaded 1 of 1 '
    done

    exits 0 as_user host1 collctl run -n 2 -- python3 -c \
        'import colld, numpy; array = numpy.ones(2); colld.join_env().allreduce(array); print(array)'
    has out '\[2\. 2\.\]'
}

run_tests
