# shellcheck shell=bash
# Daemons and ranks on the hosts of a lab. Ranks fill the hosts in order, and are pinned.

: "${build:?}" "${here:?}" "${lab:?}" "${scratch:?}"

# DIRECTORY: whose programs run from now on.
use_build() {
  # shellcheck disable=SC2034
  build=$1 bench=$1/client/bench/colld-bench collctl=$1/client/ctl/collctl
}

use_build "$build"
readonly deadline=(timeout --foreground 120)
# shellcheck source-path=SCRIPTDIR
source "$here/cores.sh"
export COLLD_SOCKET=/run/colld/colld.sock # each host has its own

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

# Lets the layout's daemons and ranks run on any core.
unpin() {
  local host
  rank_cores=any
  for host in "${!hosts[@]}"; do
    host_cores[host]=$(comma_list "${cores[@]}")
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
      --config "$config" --socket "$COLLD_SOCKET" --name "${hosts[host]}" --log-level warning &
    daemons+=($!)
  done
  for host in "${hosts[@]}"; do
    "$lab" on "$host" "$collctl" wait-ready >/dev/null
  done
}

stop_daemons() {
  kill "${daemons[@]}"
  wait_for "${daemons[@]}"
}

# COMMAND...: leaves the pids in `ranks`.
start_ranks() {
  local job=bench-$SRANDOM rank host
  ranks=()
  for ((rank = 0; rank < rank_count; rank++)); do
    host=${hosts[rank / ranks_per_host]}
    COLLD_JOB=$job COLLD_RANK=$rank COLLD_SIZE=$rank_count \
      "${deadline[@]}" "$lab" on "$host" "$here/pin" "$rank_cores" "$@" &
    ranks+=($!)
  done
}

# COMMAND...
run_ranks() {
  start_ranks "$@"
  wait_for "${ranks[@]}"
}

# FIELD: the largest among the daemons, in kB.
daemon_memory() {
  local files=("${daemons[@]/#//proc/}")
  awk -v field="$1:" '$1 == field && $2 > most { most = $2 } END { print most }' "${files[@]/%//status}"
}

# Prints samples of RssAnon until `ranks` have ended, since the kernel keeps no peak of it.
sample_memory() {
  while kill -0 "${ranks[0]}" 2>/dev/null; do
    daemon_memory RssAnon
    sleep 0.1
  done
  wait_for "${ranks[@]}"
  daemon_memory RssAnon
}

# The most TCP sockets on any host.
count_sockets() {
  local host
  for host in "${hosts[@]}"; do
    ss --net "$host" --no-header --tcp state established state listening | wc -l
  done | sort -n | tail -n 1
}

# TABLE [JQ_OPTION]...: one of report.jq's, from the records on standard input.
report() {
  jq --slurp --raw-output -L "$here" "${@:2}" "include \"report\"; $1"
}

describe_machine() {
  echo "${#cores[@]} cores of $(lscpu | sed -n 's/^Model name: *//p')"
}
