# shellcheck shell=bash
# MPI jobs of $FAMILY under its shim. Each test has a lab of $HOSTS hosts.
# shellcheck source-path=SCRIPTDIR source=../cli/harness.sh
source "${0%/*}/../cli/harness.sh"
: "${LAB:?}" "${FAMILY:?}" "${HOSTS:?}" "${SHIM:?}"
script=$(realpath "$0")
readonly script here=${script%/*} last_host=host$HOSTS

# ASan's library must come before any other that is preloaded.
preload="${SANITIZER-} $SHIM"
time_limit=60
hosts=()
for ((number = 1; number <= HOSTS; number++)); do
    hosts+=("host$number")
done

comma_list() {
    local IFS=,
    echo "$*"
}

needs() {
    command -v "$1" >/dev/null || skip "needs $1"
}

# start_on HOST [LINE...]: a daemon at the default socket, with the lines added to its configuration. If they are set,
# $listed replaces its nodes, and $daemon_keys go in [daemon].
start_on() {
    [[ -e key ]] || collctl keygen key >/dev/null
    {
        ((HOSTS == 1)) || printf '[cluster]\nnodes = %s\nkey_file = key\npeer_timeout = 10min\n' \
            "${listed-$(comma_list "${hosts[@]}")}"
        printf '%s\n' "${@:2}" ${daemon_keys+'[daemon]' "$daemon_keys"}
    } >"$1.conf"
    "$LAB" on "$1" "$COLLD" --config "$1.conf" ${listed+--name "$1"} --log-level debug 2>"$1.log" &
}

# ask HOST ARGUMENT...
ask() {
    "$LAB" on "$1" "$COLLCTL" "${@:2}"
}

# sees HOST VERB FILTER: whether the filter is true of that daemon's answer now.
sees() {
    [[ $(ask "$1" --json "$2" 2>/dev/null | jq "$3") == true ]]
}

# The last host's daemon has the limit $last_limit, if that is set.
start_daemons() {
    local host
    for host in "${hosts[@]}"; do
        if [[ $host == "$last_host" ]]; then start_on "$host" '[limits]' "${last_limit-}"; else start_on "$host"; fi
    done
    for host in "${hosts[@]}"; do
        ask "$host" wait-ready >/dev/null
    done
}

# launch RANKS COMMAND...: the ranks fill the hosts in order. Their stderr is left in the file "said".
launch() {
    local each=$((($1 + HOSTS - 1) / HOSTS)) launcher
    if [[ $FAMILY == openmpi ]]; then
        launcher=(mpirun.openmpi --allow-run-as-root --bind-to none --host "$(comma_list "${hosts[@]/%/:$each}")"
            --mca plm_rsh_agent "${LAB%/*}/rsh" --mca mpi_yield_when_idle 1 --mca odls_base_sigkill_timeout 0
            --mca osc pt2pt --mca pml ob1 --mca btl 'self,vader,tcp'
            # With its default, treematch, Open MPI's MPI_Dist_graph_create now and then hangs, shim or no shim.
            --mca topo basic)
    else
        launcher=(mpiexec.mpich -launcher rsh -launcher-exec "${LAB%/*}/rsh" -hosts "$(comma_list "${hosts[@]}")"
            -ppn "$each")
    fi
    : >said
    timeout --kill-after 5 "$time_limit" "$LAB" on host1 env LD_PRELOAD="${launcher_preload-}" "${launcher[@]}" \
        -n "$1" "$here/rank" "$preload ${MPICH_PRELOAD-}" "${@:2}"
}

# runs RANKS COMMAND...: the job must succeed. Its stdout is left in the file out.
runs() {
    launch "$@" >out 2>err || fail "${*:2}: exit status $?: $(cat out err)"
}

# fails RANKS COMMAND...: the job must fail, but not by a timeout.
fails() {
    local status=0
    launch "$@" >out 2>err || status=$?
    ((status != 0 && status != 124 && status != 137)) || fail "${*:2}: exit status $status: $(cat out err)"
}

# on_rank NUMBER SCRIPT OTHERWISE: sets the array `by_rank` to a command that runs one or the other.
on_rank() {
    # shellcheck disable=SC2016,SC2034 # for the rank's shell, and for the caller
    by_rank=(sh -c 'if [ "${OMPI_COMM_WORLD_RANK-$PMI_RANK}" = "$0" ]; then eval "$1"; else eval "$2"; fi' "$@")
}

# says_times COUNT PATTERN
says_times() {
    (($(grep -Ec -- "$2" said) == $1)) || fail "/$2/ was not said $1 times"
}

offloaded() {
    sed -En 's/^colld: offloaded ([0-9]+) of [0-9]+ collective calls$/\1/p' said
}

# How many calls of rank 0 its daemon saw.
served() {
    eventually sees host1 status '.clients == 0'
    sed -En "s/.*rank [0-9]+ \(pid $(<pid0) on [^)]*\) leaves after ([0-9]+) calls?$/\1/p" host1.log |
        awk '{sum += $1} END {print sum + 0}'
}

counts_agree() {
    local served external
    says_times 1 '^colld: offloaded '
    served=$(served)
    # A reduction that falls through to MPI still makes one call in colld.
    external=$(awk '/fell through: (user-defined op|type or op)/ {sum += $2} END {print sum + 0}' said)
    ((served == $(offloaded) + external)) || fail "the daemon counted $served calls"
}

# The shim's report must equal the file "expected", which the program wrote.
reports_as_expected() {
    diff <(sort expected) <(grep '^colld: ' said | sort) || fail "the report (>) is not as expected (<)"
    counts_agree
}

# behaves RANKS BEHAVIOUR: runs one of the behaviours in main.c.
behaves() {
    start_daemons
    runs "$1" "$RANK" "$2"
    reports_as_expected
}

# refuses_the_wrong_shim COMMAND...
refuses_the_wrong_shim() {
    [[ ${OTHER_SHIM-} ]] || skip "needs both MPI families"
    preload="${SANITIZER-} $OTHER_SHIM"
    exits 1 launch 2 "$@"
    has said '^colld: error: .*Open MPI'
    has said '^colld: error: .*MPICH'
    has said "^colld: error: .*libcolld-mpi-$FAMILY\\.so"
    ! grep -Ei 'segmentation|signal 11|signal 6' said out err || fail "it crashed"
    (($(served) == 0)) || fail "the daemon got calls"
}

# Overrides the harness's function. It reruns the script in a lab, which kills every process when it ends.
run_test() {
    local status=0
    cd "$2" || exit
    mkdir tmp
    TMPDIR=$2/tmp "$LAB" run "$HOSTS" -- "$script" "$1" || status=$?
    ((status == 0 || status == SKIPPED)) || tail -n 30 said ./*.log
    exit $status
}

# ONLY in the environment is a pattern that chooses among the tests.
run_in_labs() {
    local test
    if (($#)); then
        set -euo pipefail
        unset "${!COLLD_@}" XDG_RUNTIME_DIR
        export COLLD_REPORT=1 ASAN_OPTIONS=${ASAN_OPTIONS-}:detect_leaks=0
        if [[ $FAMILY == openmpi ]]; then needs mpirun.openmpi; else needs mpiexec.mpich; fi
        "$1"
    else
        for test in $(compgen -A function test_); do
            [[ $test =~ ${ONLY-} ]] || unset -f "$test"
        done
        run_tests
    fi
}
