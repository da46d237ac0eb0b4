/* collctl run: starts a job's ranks on this machine, and waits for them to end. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "client/ctl/common/report.h"
#include "client/ctl/common/rpc.h"
#include "client/ctl/run/cluster.h"
#include "client/ctl/run/orphans.h"
#include "proto/base/limit.h"

struct job {
    char name[32];
    uint32_t size;
    struct cluster cluster;
    char socket[PATH_MAX]; /* of the daemon that was already running, or empty */
    bool keep_going;
    bool daemon_only; /* only provide a daemon, for a program that starts its own ranks */
    struct supervisor supervisor;
};

static uint32_t node_of(const struct job *job, uint32_t rank)
{
    return rank * job->cluster.nodes / job->size;
}

/* A daemon that is running but refuses is an error. Starting a private one would hide that. */
static enum exit_code find_running_daemon(struct job *job, const struct options *options)
{
    if (options->nodes || options->no_lending)
        return EXIT_OK;
    CLEANUP(answer) struct answer answer = {0};
    const enum exit_code code = rpc_get(options->socket, PB__REQUEST__KIND_STATUS, ASK_TIMEOUT, &answer);
    if (answer.absent && options->socket)
        warnx("no daemon at %s; starting a private one", answer.socket);
    if (code)
        return answer.absent ? EXIT_OK : fail(code, "%s", answer.error);
    memcpy(job->socket, answer.socket, PATH_MAX);
    return EXIT_OK;
}

static int set_number(const char *variable, uint32_t number)
{
    char text[16];
    snprintf(text, sizeof(text), "%u", number);
    return setenv(variable, text, true);
}

static int prepare_rank(const void *context)
{
    const struct job *job = context;
    const uint32_t rank = job->supervisor.ranks.started;
    char private_socket[PATH_MAX];
    cluster_socket(&job->cluster, node_of(job, rank), private_socket);

    if (setenv("COLLD_SOCKET", job->socket[0] ? job->socket : private_socket, true) < 0)
        return -errno;
    if (!job->daemon_only && (setenv("COLLD_JOB", job->name, true) < 0 ||
                              set_number("COLLD_RANK", rank) < 0 || set_number("COLLD_SIZE", job->size) < 0))
        return -errno;
    if (rank > 0 && dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0)
        return -errno;
    return 0;
}

/* Returns true if at least one rank succeeded, and every other rank succeeded or was killed by a signal. */
static bool has_survived(const struct child_set *ranks)
{
    bool finished = false;
    for (const struct child *child = ranks->children; child < ranks->children + ranks->started; child++) {
        if (child->running || (WIFEXITED(child->status) && child->status))
            return false;
        finished |= !child->status;
    }
    return finished;
}

static enum exit_code run_ranks(struct job *job, char *const argv[])
{
    struct supervisor *supervisor = &job->supervisor;
    struct child_set *ranks = &supervisor->ranks;
    while (ranks->started < job->size) {
        const int r = supervisor_start(supervisor, ranks, argv, prepare_rank, job);
        if (r < 0)
            return fail(EXIT_FAILED, "cannot run %s: %s", argv[0], limit_explain(-r));
    }

    while (ranks->running && (!ranks->failed || job->keep_going) && !supervisor->interruption)
        supervisor_wait(supervisor, NEVER);
    /* The others learn of a lost rank from colld, and may have more to say about it. */
    supervisor_linger(supervisor, ranks);
    if (ranks->running && !supervisor->interruption)
        warnx("ending the other ranks; --keep-going would let them run on");
    return (ranks->failed && !(job->keep_going && has_survived(ranks))) || ranks->running ? EXIT_FAILED
                                                                                          : EXIT_OK;
}

static json_t *describe_rank(const struct job *job, uint32_t rank)
{
    const struct child *child = &job->supervisor.ranks.children[rank];
    json_t *status = WIFEXITED(child->status) ? json_integer(WEXITSTATUS(child->status)) : json_null();
    json_t *signal = WIFSIGNALED(child->status) ? json_integer(WTERMSIG(child->status)) : json_null();
    return json_pack("{s:i, s:i, s:i, s:o, s:o}", "rank", rank, "node", node_of(job, rank), "pid", child->pid,
                     "exit_status", status, "signal", signal);
}

static void report_job(const struct job *job)
{
    json_t *ranks = json_array();
    for (uint32_t rank = 0; rank < job->supervisor.ranks.started; rank++)
        json_array_append_new(ranks, describe_rank(job, rank));
    report_json(json_pack("{s:s, s:o}", "job", job->name, "ranks", ranks));
}

static void announce_daemon(const struct job *job)
{
    char socket[PATH_MAX];
    cluster_socket(&job->cluster, 0, socket);
    warnx("started a private daemon; ask it with \"collctl --socket %s why\"", socket);
}

/* With -n, all of a launcher's ranks would inherit the same COLLD_RANK. */
static bool is_launcher(const char *program)
{
    static const char *const launchers[] = {"mpirun", "mpiexec", "srun", "torchrun"};
    const char *name = basename(program);
    for (size_t i = 0; i < LENGTH(launchers); i++)
        if (strcspn(name, ".") == strlen(launchers[i]) &&
            strncmp(name, launchers[i], strlen(launchers[i])) == 0)
            return true;
    return false;
}

static enum exit_code run_job(struct job *job, char *const argv[])
{
    struct orphans orphans;
    orphans_adopt(&orphans);
    enum exit_code code = job->socket[0] ? EXIT_OK : cluster_start(&job->cluster, &job->supervisor);
    if (!code && !job->socket[0] && job->daemon_only)
        announce_daemon(job);
    if (!code)
        code = run_ranks(job, argv);
    supervisor_stop(&job->supervisor, &job->supervisor.ranks);
    cluster_stop(&job->cluster, &job->supervisor);
    orphans_kill(&orphans);
    return code;
}

enum exit_code verb_run(const struct options *options)
{
    if (!options->ranks && options->nodes)
        return fail(EXIT_USAGE, "--nodes needs -n RANKS");
    if (options->ranks && is_launcher(options->operands[0]))
        return fail(EXIT_USAGE, "%s starts its own ranks, so leave -n out", options->operands[0]);
    struct job job = {
        .size = MAX(options->ranks, 1),
        .daemon_only = !options->ranks,
        .keep_going = options->keep_going,
        .cluster = {.nodes = MAX(options->nodes, 1), .lending = !options->no_lending},
    };
    /* A pid alone could recur on another node of the daemon's cluster. */
    snprintf(job.name, sizeof(job.name), "run-%d-%08x", getpid(), arc4random());

    enum exit_code code = find_running_daemon(&job, options);
    if (code)
        return code;
    if (supervisor_open(&job.supervisor, job.size, job.cluster.nodes) < 0)
        return fail(EXIT_FAILED, "out of memory");
    if (job.daemon_only)
        job.supervisor.ranks.sole_name = options->operands[0];
    code = run_job(&job, options->operands);
    if (options->json)
        report_job(&job);
    supervisor_close(&job.supervisor);
    return code;
}
