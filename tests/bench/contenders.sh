# shellcheck shell=bash
# How each contender runs an MPI program. colld runs Open MPI's build of it, under the shim.
#
# run_CONTENDER PROGRAM ARGUMENT... runs one job in the layout that use_layout last set, and prints what rank 0 does.
# PROGRAM is a path in the build, less the MPI's name. A contender that does not suit the layout prints nothing.

: "${build:?}" "${newest?}" "${here:?}" "${lab:?}" "${scratch:?}"
# shellcheck source-path=SCRIPTDIR
source "$here/hosts.sh"

# Every MPI that sends through UCX gains from larger TCP segments, as colld does.
readonly large_segments=(UCX_TCP_TX_SEG_SIZE=256k UCX_TCP_RX_SEG_SIZE=256k)

is_crowded() {
  ((rank_count > ${#cores[@]}))
}

# LAUNCHER ARGUMENT...
launch() {
  "${deadline[@]}" "$lab" on host1 "$@" </dev/null
}

# MPIRUN "VARIABLE=VALUE..." COMMAND... Options that a version does not know are ignored.
mpirun_with() {
  local variables yield=0
  read -ra variables <<<"$2"
  ! is_crowded || yield=1
  launch env {OMPI,PRTE}_MCA_plm_{rsh,ssh}_agent="${lab%/*}/rsh" TMPDIR="$scratch" "$1" --allow-run-as-root \
    --bind-to none --host "$(comma_list "${hosts[@]/%/:$ranks_per_host}")" -n "$rank_count" \
    "$here/pin" "$rank_cores" env OMPI_MCA_mpi_yield_when_idle=$yield "${variables[@]}" "${@:3}"
}

# MPIRUN MPI "VARIABLE=VALUE..." PROGRAM ARGUMENT...
open_mpi() {
  mpirun_with "$1" "$3" "$4-$2" "${@:5}"
}

# MPIEXEC MPI "VARIABLE=VALUE..." PROGRAM ARGUMENT...
hydra() {
  local variables
  read -ra variables <<<"$3"
  launch "$1" -launcher rsh -launcher-exec "${lab%/*}/rsh" -hosts "$(comma_list "${hosts[@]}")" \
    -ppn "$ranks_per_host" -n "$rank_count" \
    "$here/pin" "$rank_cores" env "${large_segments[@]}" "${variables[@]}" "$4-$2" "${@:5}"
}

# LENDING BUFFERS PROGRAM ARGUMENT...
under_shim() {
  local shim=$build/client/mpi/libcolld-mpi-openmpi.so status=0
  start_daemons "$1"
  open_mpi mpirun.openmpi openmpi "LD_PRELOAD=$shim COLLD_REQUIRE=1" "${@:3}" --buffers "$2" || status=$?
  stop_daemons
  return $status
}

run_colld() { under_shim yes shared "$@"; }
run_colld-heap() { under_shim yes heap "$@"; }
run_colld-no-lending() { under_shim no shared "$@"; }

# If another MPI hangs or fails, it loses that round, and the benchmark continues.
rival() {
  "$@" --buffers heap || echo "compare: $3 ended with status $?" >&2
}

readonly by_ob1=OMPI_MCA_pml=ob1 by_sm='OMPI_MCA_pml=ob1 OMPI_MCA_coll_sm_priority=100'
readonly by_ucx="OMPI_MCA_pml=ucx OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any ${large_segments[*]}"
readonly by_ucc="$by_ucx OMPI_MCA_coll_ucc_enable=1 OMPI_MCA_coll_ucc_priority=100"

run_openmpi() { rival open_mpi mpirun.openmpi openmpi "$by_ob1" "$@"; }
run_openmpi-ucx() { rival open_mpi mpirun.openmpi openmpi "$by_ucx" "$@"; }
run_openmpi5() { rival open_mpi "$newest/openmpi5/bin/mpirun" openmpi5 "$by_ob1" "$@"; }
run_openmpi5-ucx() { rival open_mpi "$newest/openmpi5/bin/mpirun" openmpi5 "$by_ucx" "$@"; }
run_openmpi5-ucc() { rival open_mpi "$newest/openmpi5/bin/mpirun" openmpi5 "$by_ucc" "$@"; }

# Open MPI's shared-memory collectives are off by default, and serve only one host.
run_openmpi-sm() { ((host_count > 1)) || rival open_mpi mpirun.openmpi openmpi "$by_sm" "$@"; }
run_openmpi5-sm() { ((host_count > 1)) || rival open_mpi "$newest/openmpi5/bin/mpirun" openmpi5 "$by_sm" "$@"; }

# MPICH 4 cannot stop spinning, so on crowded cores each call takes it several time slices.
run_mpich() { is_crowded || rival hydra mpiexec.mpich mpich '' "$@"; }

run_mpich5() {
  local throttle=''
  ! is_crowded || throttle='MPIR_CVAR_CH4_PROGRESS_THROTTLE=1 MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT=16'
  rival hydra "$newest/mpich5/bin/mpiexec" mpich5 "$throttle" "$@"
}
