/* collctl's verbs, with their options and their help. */
#include <errno.h>
#include <locale.h>
#include <stdio.h>

#include "client/ctl/help.h"
#include "proto/base/limit.h"
#include "proto/shm/bounds.h"

#define LOCAL_NODES_MAX 64
#define TRACE_CALLS_MAX 1000000

#define LOCAL_FLAG \
    "local", 0, NULL, "ask no other node, and tell what the daemon knows already", SWITCH(local)
#define CONFIG_FLAG \
    "config", 0, "FILE", "the daemon's settings (default: /etc/colld/colld.conf)", TEXT(config)
#define NAME_FLAG "name", 0, "NODE", "which node this is (default: by host name or address)", TEXT(name)
#define USER_FLAG "user", 0, "USER", "only this user's groups, by name or uid", TEXT(user)

const struct verb verbs[] = {
    {
        .name = "status",
        .run = verb_status,
        .synopsis = "[--local]",
        .summary = "show the daemon and every node; fail if one is unreachable",
        .flags = {{LOCAL_FLAG}},
        .example = "collctl status --json | jq .peers_connected",
    },
    {
        .name = "peers",
        .run = verb_peers,
        .synopsis = "[-v] [--local]",
        .summary = "list the cluster's other nodes",
        .flags = {{"verbose", 'v', NULL, "also list the open data endpoints", SWITCH(verbose)}, {LOCAL_FLAG}},
        .example = "collctl peers --json | jq '.[] | select(.state == \"unreachable\")'",
    },
    {
        .name = "jobs",
        .run = verb_jobs,
        .operands_max = 1,
        .synopsis = "[JOB]",
        .summary = "list the cluster's running jobs, with their Slurm ids",
        .flags = {{USER_FLAG}},
        .example = "collctl jobs --json | jq '.jobs[] | select(.state == \"deadlocked\") | .slurm_job'",
    },
    {
        .name = "groups",
        .run = verb_groups,
        .summary = "list the groups that have ranks on this node",
        .example = "watch collctl groups",
    },
    {
        .name = "clients",
        .run = verb_clients,
        .summary = "list the processes that use the daemon",
        .example = "collctl clients --json | jq 'map(.region_bytes) | add'",
    },
    {
        .name = "top",
        .run = verb_top,
        .operands_max = 1,
        .synopsis = "[GROUP] [-n FRAMES] [--interval TIME]",
        .summary = "watch the cluster's groups: rates, latency and stragglers",
        .details =
            "The first frame covers each group's whole life, and each later one the time since the last.",
        .flags =
            {
                {"frames", 'n', "FRAMES", "stop after so many (default: 1, but on a terminal never)",
                 NUMBER(frames, 1, INT32_MAX)},
                {"interval", 0, "TIME", "between frames", DURATION(interval), .default_value = "1s"},
                {USER_FLAG},
            },
        .example = "collctl top -n 2 --json | tail -n 1 | jq '.groups[0].calls_per_second'",
    },
    {
        .name = "metrics",
        .run = verb_metrics,
        .summary = "print this node's metrics for Prometheus",
        .example = "collctl metrics | grep colld_calls_total",
    },
    {
        .name = "doctor",
        .run = verb_doctor,
        .synopsis = "[--config FILE] [--name NODE]",
        .summary = "check this node and its peers, and say what to mend",
        .details =
            "A running daemon says which file and node are its own. Only root can check the key and the firewall.",
        .flags = {{CONFIG_FLAG}, {NAME_FLAG}},
        .example = "sudo collctl doctor",
    },
    {
        .name = "why",
        .run = verb_why,
        .operands_max = 1,
        .synopsis = "[JOB]",
        .summary = "say what holds a stuck job up; fail if one is stuck",
        .details = "JOB is the name of a job or of one of its groups, or a Slurm job id.",
        .flags = {{USER_FLAG}},
        .example = "collctl why train",
    },
    {
        .name = "history",
        .run = verb_history,
        .needs = "GROUP",
        .operands_max = 1,
        .synopsis = "GROUP [-n CALLS]",
        .summary = "list each rank's last calls, also of a job that has just ended",
        .flags =
            {
                {"calls", 'n', "CALLS", "how many for each rank", NUMBER(calls, 1, CALLS_IN_FLIGHT),
                 .default_value = "8"},
                {USER_FLAG},
            },
        .example = "collctl history train -n 3",
    },
    {
        .name = "stragglers",
        .run = verb_stragglers,
        .operands_max = 1,
        .synopsis = "[GROUP]",
        .summary = "list how long each rank has kept the others waiting",
        .flags = {{USER_FLAG}},
        .example = "collctl stragglers train --json | jq '.groups[0].ranks[0]'",
    },
    {
        .name = "summary",
        .run = verb_summary,
        .needs = "JOB",
        .operands_max = 1,
        .synopsis = "JOB",
        .summary = "add up what a job has done, also for an hour after its end",
        .details = "JOB is a job's name, or a Slurm job id.",
        .flags = {{USER_FLAG}},
        .example = "collctl summary \"$SLURM_JOB_ID\"",
    },
    {
        .name = "trace",
        .run = verb_trace,
        .needs = "GROUP",
        .operands_max = 1,
        .synopsis = "GROUP -o FILE [--time TIME] [-n CALLS]",
        .summary = "record a group's next calls as a timeline for Perfetto",
        .flags =
            {
                {"output", 'o', "FILE", "where to write it", TEXT(output)},
                {"time", 0, "TIME", "stop after this long", DURATION(time), .default_value = "5s"},
                {"calls", 'n', "CALLS", "or after so many", NUMBER(calls, 1, TRACE_CALLS_MAX),
                 .default_value = "2000"},
                {USER_FLAG},
            },
        .example = "collctl trace train -o train.json --time 10s",
    },
    {
        .name = "abort",
        .run = verb_abort,
        .needs = "GROUP",
        .operands_max = 1,
        .synopsis = "GROUP",
        .summary = "fail a group's calls and joins on every node",
        .flags = {{USER_FLAG}},
        .example = "collctl abort train --user alice",
    },
    {
        .name = "algorithms",
        .run = verb_algorithms,
        .operands_max = 1,
        .synopsis = "[COLLECTIVE]",
        .summary = "list the algorithms among nodes",
        .example = "collctl algorithms allreduce",
    },
    {
        .name = "explain",
        .run = verb_explain,
        .needs = "COLLECTIVE",
        .operands_max = 2,
        .synopsis = "COLLECTIVE [SIZE]",
        .summary = "show how a call would run among nodes, and why",
        .details =
            "SIZE is the bytes in a rank's larger buffer (default " EXPLAINED_SIZE "). Nodes count from 0.",
        .flags =
            {
                {"nodes", 0, "N", "how many nodes (default: the cluster's)", NUMBER(nodes, 1, INT32_MAX)},
                {"ranks-per-node", 0, "M", "how many ranks on each", NUMBER(ranks_per_node, 1, INT32_MAX),
                 .default_value = "1"},
                {"node", 0, "K", "show this node's schedule", NUMBER(node, 0, INT32_MAX),
                 .default_value = "0"},
                {"root", 0, "K", "the node that has the root", NUMBER(root, 0, INT32_MAX),
                 .default_value = "0"},
                {"algorithm", 0, "NAME", "explain this one, whichever would be chosen", TEXT(algorithm)},
            },
        .example = "collctl explain allreduce 1M --nodes 6",
    },
    {
        .name = "tune",
        .run = verb_tune,
        .synopsis = "[--nodes N] [--collective LIST] [--max-size SIZE] [--time TIME] [--one-sided]",
        .summary = "measure the cluster, and print a tuning for colld.conf",
        .details =
            "Run it on one node of an idle cluster, as root, in the admin_group or as the daemon's user. It changes nothing.",
        .flags =
            {
                {"nodes", 0, "N", "this node and the next that answer (default: all)",
                 NUMBER(nodes, 2, INT32_MAX)},
                {"collective", 0, "LIST", "seek rules for these (default: all with data, but for scans)",
                 TEXT(collectives)},
                {"max-size", 0, "SIZE", "the largest call to measure", TEXT(max_size),
                 .default_value = "16M"},
                {"time", 0, "TIME", "about how long it may take", DURATION(time), .default_value = "2min"},
                {"one-sided", 0, NULL, "let rules name one-sided algorithms", SWITCH(one_sided)},
            },
        .example = "collctl tune --time 5min >tuning.conf",
    },
    {
        .name = "reload",
        .run = verb_reload,
        .summary = "have the daemon read colld.conf again",
        .details = "Running groups are not touched. A bad file is refused, and the old settings stay.\n"
                   "After a change of nodes use \"systemctl reload colld\", which renews the firewall too.",
        .example = "sudo collctl reload",
    },
    {
        .name = "wait-ready",
        .run = verb_wait_ready,
        .synopsis = "[--timeout TIME]",
        .summary = "wait until the daemon answers",
        .flags = {{"timeout", 0, "TIME", "give up after this long", DURATION(timeout),
                   .default_value = "30s"}},
        .example = "collctl wait-ready --timeout 5s && ./train",
    },
    {
        .name = "keygen",
        .run = verb_keygen,
        .needs = "FILE",
        .operands_max = 1,
        .synopsis = "FILE",
        .summary = "write a new cluster key, never over an old one",
        .example = "collctl keygen /etc/colld/cluster.key",
    },
    {
        .name = "firewall",
        .run = verb_firewall,
        .synopsis = "[--config FILE] [--name NODE] [--user USER]",
        .summary = "print the nftables rules that guard this node's ports",
        .flags =
            {
                {CONFIG_FLAG},
                {NAME_FLAG},
                {"user", 0, "USER", "whom the daemon runs as (default: colld if it exists, else you)",
                 TEXT(user)},
            },
        .example = "collctl firewall | sudo nft -f -",
    },
    {
        .name = "run",
        .run = verb_run,
        .needs = "PROGRAM",
        .takes_rest = true,
        .synopsis = "[-n RANKS [--nodes K]] [--no-lending] [--keep-going] -- PROGRAM...",
        .summary = "start ranks on this machine, with private daemons if need be",
        .flags =
            {
                {"ranks", 'n', "RANKS", "how many copies to start; leave out for a launcher such as mpirun",
                 NUMBER(ranks, 1, MEMBERS_MAX)},
                {"nodes", 0, "K", "spread them in blocks over K private daemons",
                 NUMBER(nodes, 1, LOCAL_NODES_MAX)},
                {"no-lending", 0, NULL, "use private daemons with \"lending = no\"", SWITCH(no_lending)},
                {"keep-going", 0, NULL, "let the others run on when a rank fails", SWITCH(keep_going)},
            },
        .example = "collctl run -n 4 --nodes 2 -- colld-bench allreduce",
    },
    {0},
};

const struct flag common_flags[] = {
    {"socket", 0, "PATH", "the daemon's socket, in place of $COLLD_SOCKET", TEXT(socket)},
    {"json", 0, NULL, "print JSON", SWITCH(json)},
    {"help", 'h', NULL, "show this help", SWITCH(help)},
    {"version", 0, NULL, "show the version", SWITCH(version)},
    {0},
};

static enum exit_code dispatch(struct command *command)
{
    if (command->options.help)
        help_print(command->verb);
    else if (command->options.version)
        puts("collctl " COLLD_VERSION);
    else
        return command_run(command);
    return EXIT_OK;
}

int main(int argc, char **argv)
{
    limit_require_stack("collctl", 128 * KIB);
    limit_catch_file_size();
    /* Names are UTF-8 whatever the user's locale, and libsmartcols measures and escapes them by LC_CTYPE. */
    setlocale(LC_CTYPE, "C.UTF-8");
    /* Ranks share this stream, so each message is one write. */
    setlinebuf(stderr);
    /* getopt's error messages begin with this. */
    argv[0] = "collctl";

    struct command command = {0};
    const enum exit_code code = command_read(&command, argc, argv) ?: dispatch(&command);
    if (code == EXIT_USAGE)
        fputs("Try \"collctl --help\".\n", stderr);
    if (fflush(stdout) != 0 || ferror(stdout))
        return fail(EXIT_FAILED, "cannot write the output: %s", limit_explain(errno));
    return code;
}
