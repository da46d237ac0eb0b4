#!/bin/bash
# Jobs under a real Slurm, which the test starts in its lab.
# shellcheck source-path=SCRIPTDIR source=jobs.sh
source "${0%/*}/jobs.sh"

in_slurm() {
    "$LAB" on host1 "$@"
}

is_idle() {
    [[ $(in_slurm sinfo --noheader --format '%t %D' 2>/dev/null) == "idle $HOSTS" ]]
}

start_slurm() {
    local host
    for host in munged slurmctld slurmd sbatch; do needs $host; done
    ((EUID == 0)) || skip "needs root"
    export SLURM_CONF=$PWD/slurm.conf
    mkdir -p "${hosts[@]/#/spool/}" state
    # No cgroup is used. This only keeps slurmd from looking for the machine's.
    echo CgroupPlugin=cgroup/v1 >cgroup.conf
    cat >epilog <<END
#!/bin/sh
cd $PWD && $COLLCTL summary "\$SLURM_JOB_ID" --json >summary.part && /bin/mv summary.part summary.json
END
    chmod +x epilog
    cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=host1
SlurmUser=root
AuthInfo=socket=$PWD/munge.sock
ProctrackType=proctrack/pgid
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
KillWait=1
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool/%n
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/%n.pid
EpilogSlurmctld=$PWD/epilog
NodeName=host[1-$HOSTS] CPUs=8
PartitionName=all Nodes=ALL Default=YES
END
    (umask 077 && head -c 128 /dev/urandom >munge.key)
    munged --foreground --force --key-file "$PWD/munge.key" --socket "$PWD/munge.sock" --pid-file "$PWD/munge.pid" \
        --seed-file "$PWD/munge.seed" 2>munge.log &
    eventually test -S munge.sock
    in_slurm slurmctld -D -i 2>slurmctld.log &
    for host in "${hosts[@]}"; do
        "$LAB" on "$host" slurmd -D 2>"slurmd-$host.log" &
    done
    eventually is_idle
}

# submit MODE BEHAVIOUR: prints the job's id.
submit() {
    COLLD_MODE=$1 COLLD_JOB=hang in_slurm sbatch --parsable --nodes "$HOSTS" --ntasks 4 --output said --open-mode append \
        --wrap "srun --mpi=pmi2 env LD_PRELOAD='$preload ${MPICH_PRELOAD-}' $RANK $2"
}

test_jobs_go_by_their_slurm_ids() {
    start_slurm
    in_slurm sinfo >nodes
    for host in "${hosts[@]}"; do
        [[ -e key ]] || collctl keygen key >/dev/null
        printf '[cluster]\nnodes_file = nodes\nkey_file = key\n[daemon]\nstall_report = 1s\n' >"$host.conf"
        "$LAB" on "$host" "$COLLD" --config "$host.conf" 2>"$host.log" &
        ask "$host" wait-ready >/dev/null
    done

    local late dead
    late=$(submit offload sleeper_behind_a_pair)
    dead=$(submit watch receive_round_a_ring)
    eventually sees host1 jobs ".jobs | map([.slurm_job, .state]) | sort == [[$late, \"stuck\"], [$dead, \"deadlocked\"]]"
    exits 0 ask host1 jobs
    has out " $dead +watch +deadlocked "
    exits 1 ask "$last_host" why "$late"
    has out "^job \"hang@[0-9a-f]+\" of root \(Slurm job $late\): rank 3 "
    ! grep deadlock out || fail "the other job is shown"
    exits 4 ask host1 why 999
    exits 0 ask host1 top
    has out "MPI_COMM_WORLD +root +$late "
    eventually grep -q "(Slurm job $late): allreduce" host1.log
    eventually grep -q "(Slurm job $dead): it is stuck: a deadlock" host1.log

    touch go
    eventually test -e summary.json
    mv summary.json out
    json ".jobs | map([.slurm_job, .ranks, .running, .stragglers[0].rank]) == [[$late, 4, false, 3]]"
    in_slurm scancel "$dead"
    eventually sees host1 jobs '.jobs == []'
}

run_in_labs "$@"
