#!/bin/bash
# Debian's own MPI programs pass their checks under the shim.
# shellcheck source-path=SCRIPTDIR source=jobs.sh
source "${0%/*}/jobs.sh"
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

# offloads_at_least COUNT: the shim offloaded at least COUNT calls, and every call that it could.
offloads_at_least() {
    counts_agree
    (($(offloaded) >= $1)) || fail "under $1 calls were offloaded"
    says_times 0 '^colld: (warning|error|[0-9]+ fell through: (type or op|communicator without))'
    awk '/^colld: offloaded/ {left += $5 - $3} /fell through:/ {left -= $2} END {exit left != 0}' said ||
        fail "the report does not add up"
}

test_scalapack_factors_and_solves() {
    local programs=(/usr/lib/*/scalapack/"$FAMILY"-tests/xdlu)
    [[ -x ${programs[0]} ]] || skip "needs scalapack-mpi-test"
    cp "$here/LU.dat" .
    start_daemons
    runs 2 "${programs[0]}"
    has out '^ +[1-9][0-9]* tests completed and passed residual checks'
    has out '^ +0 tests completed and failed residual checks'
    has out '^ +0 tests skipped'
    offloads_at_least 100
}

# Debian builds the rest for Open MPI only.
if [[ $FAMILY == openmpi ]]; then
    test_hpcc_passes_its_checks() {
        needs hpcc
        cp "$here/hpccinf.txt" .
        start_daemons
        runs 2 hpcc
        has hpccoutf.txt '^Success=1$'
        has hpccoutf.txt '^MPIRandomAccess_Errors=0$'
        has hpccoutf.txt '^MPIFFT_maxErr=[0-9.]+e-1[3-9]$'
        has hpccoutf.txt 'PASSED'
        ! grep -E 'FAILED|[1-9][0-9]* tests completed and failed' hpccoutf.txt || fail "a check failed"
        offloads_at_least 100
    }

    thermo() {
        sed -n '/^ *Step /,/^Loop time/{/^ *[0-9]/p}' out
    }

    test_lammps_melts_as_it_does_without_the_shim() {
        local input=/usr/share/lammps/examples/melt/in.melt
        needs lmp
        [[ -e $input ]] || skip "needs lammps-examples"
        start_daemons
        preload='' runs 2 lmp -in $input
        thermo >native
        lines native 6 || fail "no thermodynamic output: $(cat out)"

        # A sum of two terms is the same in either order.
        runs 2 lmp -in $input
        thermo | diff native -
        offloads_at_least 50
    }

    needs_mpi4py() {
        /usr/bin/python3 -c 'import mpi4py' || skip "needs python3-mpi4py"
    }

    test_mpi4py_gets_right_results_for_buffers_and_objects() {
        needs_mpi4py
        start_daemons
        runs 3 /usr/bin/python3 "$here/with_mpi4py.py"
        holds out right
        offloads_at_least 30
        has said '^colld: 1 fell through: user-defined op$'
    }

    test_mpi4py_runs_its_own_ring_test() {
        needs_mpi4py
        start_daemons
        runs 2 /usr/bin/python3 -m mpi4py.bench ringtest
        has out '^time for 1 loops'
        offloads_at_least 1
    }
fi

# As in "LD_PRELOAD=... mpirun", which loads the shim into programs that have no MPI.
test_the_launcher_may_have_the_shim_too() {
    start_daemons
    launcher_preload=$SHIM runs 2 "$RANK" world_only
    reports_as_expected
    ! grep colld err || fail "the launcher's shim spoke"
}

run_in_labs "$@"
