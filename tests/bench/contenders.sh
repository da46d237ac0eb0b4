# shellcheck shell=bash
# How each contender runs colld-bench in a lab. Ranks fill the hosts in order and are pinned alike for all.
#
# run_CONTENDER ARGUMENT... runs one job in the layout that use_layout last set, and prints what rank 0 does.

: "${build:?}" "${here:?}" "${lab:?}" "${scratch:?}"
readonly bench=$build/client/bench/colld-bench collctl=$build/client/ctl/collctl
readonly deadline=(timeout --foreground 60)
# shellcheck source-path=SCRIPTDIR
source "$here/cores.sh"

# HOSTSxRANKS. Each host gets an equal share of the cores, for its daemon and for its ranks to take in turn.
use_layout() {
  host_count=${1%x*} ranks_per_host=${1#*x} rank_count=$((host_count * ranks_per_host))
  hosts=() host_cores=() rank_cores=''

  local share=$((${#cores[@]} > host_count ? ${#cores[@]} / host_count : 1)) host member own
  for ((host = 0; host < host_count; host++)); do
    own=("${cores[@]:host * share % ${#cores[@]}:share}")
    hosts+=("host$((host + 1))")
    host_cores+=("$(comma_list "${own[@]}")")
    for ((member = 0; member < ranks_per_host; member++)); do
      rank_cores+=${own[member % share]},
    done
  done
}

comma_list() {
  local IFS=,
  echo "$*"
}

wait_for() {
  local pid
  for pid; do
    wait "$pid"
  done
}

# LENDING: yes or no. Adds `cluster_keys` to their file, and leaves the pids in `daemons`.
start_daemons() {
  local config=$scratch/colld.conf key=$scratch/cluster.key host
  [[ -e $key ]] || "$collctl" keygen "$key" >/dev/null
  printf '[daemon]\nlending = %s\n' "$1" >"$config"
  ((host_count == 1)) || printf '[cluster]\nnodes = %s\nkey_file = %s\n%s\n' "$(comma_list "${hosts[@]}")" "$key" \
    "${cluster_keys-}" >>"$config"

  daemons=()
  for host in "${!hosts[@]}"; do
    "$lab" on "${hosts[host]}" taskset --cpu-list "${host_cores[host]}" "$build/daemon/colld" \
      --config "$config" --socket "$scratch/${hosts[host]}.sock" --name "${hosts[host]}" --log-level warning &
    daemons+=($!)
  done
  for host in "${hosts[@]}"; do
    "$collctl" --socket "$scratch/$host.sock" wait-ready >/dev/null
  done
}

stop_daemons() {
  kill "${daemons[@]}"
  wait_for "${daemons[@]}"
}

start_ranks() {
  local job=bench-$SRANDOM rank host
  ranks=()
  for ((rank = 0; rank < rank_count; rank++)); do
    host=${hosts[rank / ranks_per_host]}
    COLLD_SOCKET=$scratch/$host.sock COLLD_JOB=$job COLLD_RANK=$rank COLLD_SIZE=$rank_count \
      "${deadline[@]}" "$lab" on "$host" "$here/pin" "$rank_cores" "$bench" "$@" &
    ranks+=($!)
  done
}

# LENDING ARGUMENT...
colld_job() {
  start_daemons "$1"
  start_ranks "${@:2}"
  wait_for "${ranks[@]}"
  stop_daemons
}

run_colld() {
  colld_job yes --buffers shared "$@"
}

run_colld-heap() {
  colld_job yes --buffers heap "$@"
}

run_colld-no-lending() {
  colld_job no --buffers shared "$@"
}

# LAUNCHER ARGUMENT... A rival's rare hang or failure costs it a round, and not everyone the whole run.
mpi_job() {
  "${deadline[@]}" "$lab" on host1 "$@" </dev/null || echo "compare: $1 ended with status $?" >&2
}

run_openmpi() {
  mpi_job mpirun.openmpi --allow-run-as-root --bind-to none \
    --host "$(comma_list "${hosts[@]/%/:$ranks_per_host}")" -n "$rank_count" \
    --mca plm_rsh_agent "${lab%/*}/rsh" --mca orte_tmpdir_base "$scratch" \
    --mca mpi_yield_when_idle $((rank_count > ${#cores[@]})) \
    "$here/pin" "$rank_cores" "$bench-openmpi" --buffers heap "$@"
}

# Open MPI's shared-memory collectives, which are off by default and serve only one host.
run_openmpi-sm() {
  ((host_count > 1)) || OMPI_MCA_coll_sm_priority=100 run_openmpi "$@"
}

# MPICH sends through UCX, and gains from larger TCP segments as colld does.
run_mpich() {
  UCX_TCP_TX_SEG_SIZE=256k UCX_TCP_RX_SEG_SIZE=256k mpi_job mpiexec.mpich \
    -launcher rsh -launcher-exec "${lab%/*}/rsh" \
    -hosts "$(comma_list "${hosts[@]}")" -ppn "$ranks_per_host" -n "$rank_count" \
    "$here/pin" "$rank_cores" "$bench-mpich" --buffers heap "$@"
}
