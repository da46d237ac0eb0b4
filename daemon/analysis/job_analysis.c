/* Finds the jobs in an inquiry's findings, and the root cause in each that is stuck. */
#include "daemon/analysis/job_analysis.h"

#include <errno.h>
#include <string.h>

#include "daemon/analysis/job_format.h"
#include "daemon/analysis/naming.h"
#include "daemon/analysis/stall_analysis.h"
#include "proto/socket/channel.h"

#define CULPRITS_MAX 8
#define CHAIN_LINES_MAX 12

/* One job's part of the graph. */
struct job_view {
    const struct wait_graph *graph;
    const Pb__Finding *world; /* its most important group */
    struct process **processes; /* by rank */
    size_t process_count;
    Pb__Finding **groups;
    size_t group_count;
};

/* The cause of a job's state. */
struct cause {
    enum {
        CAUSE_NONE,
        CAUSE_DEADLOCK,
        CAUSE_CYCLE,
        CAUSE_RANKS,
        CAUSE_MISMATCH,
        CAUSE_UNREPORTED, /* ranks that no node has reported */
        CAUSE_GROUP,
    } kind;
    const Pb__Finding *group; /* that is troubled, or that has the mismatch */
    const struct process *culprits[CULPRITS_MAX];
    size_t count; /* may be more than are listed */
};

void job_free(Pb__Job *job)
{
    if (!job)
        return;
    for (size_t i = 0; i < job->n_chain; i++)
        free(job->chain[i]);
    free(job->chain);
    free(job->culprits);
    free(job->summary);
    free(job->name);
    free(job);
}
DEFINE_CLEANUP(Pb__Job *, job_free)

static void add_culprit(struct cause *cause, const struct process *process)
{
    if (cause->count < CULPRITS_MAX)
        cause->culprits[cause->count] = process;
    cause->count++;
}

/* A held process names a held one, so following them from anywhere leads into a cycle. */
static bool find_cycle(const struct job_view *view, enum hold hold, struct cause *cause)
{
    const struct process *start = NULL;
    for (size_t i = view->process_count; i-- > 0;)
        start = view->processes[i]->hold >= hold ? view->processes[i] : start;
    if (!start)
        return false;

    for (size_t step = 0; step < view->process_count; step++)
        start = start->blocked_by;
    const struct process *lowest = start;
    for (const struct process *each = start->blocked_by; each != start; each = each->blocked_by)
        lowest = each->view->rank < lowest->view->rank ? each : lowest;

    const struct process *each = lowest;
    do
        add_culprit(cause, each);
    while ((each = each->blocked_by) != lowest);
    return true;
}

static bool is_awaited_outside_calls(const struct process *process)
{
    return process->is_awaited && !process->blocked_in;
}

static bool is_awaited_and_names_nobody(const struct process *process)
{
    return process->is_awaited && !process->blocked_by;
}

static bool is_outside_calls(const struct process *process)
{
    return !process->blocked_in;
}

static size_t count_processes(const struct job_view *view, bool (*test)(const struct process *))
{
    size_t count = 0;
    for (size_t i = 0; i < view->process_count; i++)
        count += test(view->processes[i]);
    return count;
}

static bool find_ranks(const struct job_view *view, bool (*test)(const struct process *), struct cause *cause)
{
    for (size_t i = 0; i < view->process_count; i++)
        if (test(view->processes[i]))
            add_culprit(cause, view->processes[i]);
    return cause->count;
}

/* Ranks that wait for requests, or for any rank, name nobody. If they are most of the job, it is waiting for
 * the others. */
static bool find_idle_minority(const struct job_view *view, struct cause *cause)
{
    const size_t outside = count_processes(view, is_outside_calls);
    return view->world->n_ranks == view->world->size && 2 * outside < view->process_count &&
           find_ranks(view, is_outside_calls, cause);
}

static const Pb__Finding *find_mismatch(const struct job_view *view)
{
    for (size_t i = 0; i < view->group_count; i++)
        if (*view->groups[i]->mismatch)
            return view->groups[i];
    return NULL;
}

/* Prefers a group that is broken, since that explains why others are stuck. */
static const Pb__Finding *find_troubled(const struct job_view *view)
{
    const Pb__Finding *found = NULL;
    for (size_t i = 0; i < view->group_count; i++) {
        const Pb__Finding *group = view->groups[i];
        if (group->troubled && (!found || (*group->cause && !*found->cause)))
            found = group;
    }
    return found;
}

/* Prefers a group's failure to an awaited rank, and that to a group that is only stuck. */
static struct cause find_lesser_cause(const struct job_view *view)
{
    struct cause cause = {.kind = CAUSE_NONE, .group = find_troubled(view)};

    if (!(cause.group && *cause.group->cause) && find_ranks(view, is_awaited_and_names_nobody, &cause))
        cause.kind = CAUSE_RANKS;
    else if (cause.group)
        cause.kind = CAUSE_GROUP;
    return cause;
}

static struct cause find_known_cause(const struct job_view *view)
{
    struct cause cause = {.kind = CAUSE_NONE};
    const bool all_wait = !count_processes(view, is_outside_calls);

    if (find_cycle(view, HOLD_CERTAIN, &cause))
        cause.kind = CAUSE_DEADLOCK;
    else if (all_wait && (cause.group = find_mismatch(view)))
        cause.kind = CAUSE_MISMATCH;
    else if (find_ranks(view, is_awaited_outside_calls, &cause) || find_idle_minority(view, &cause))
        cause.kind = CAUSE_RANKS;
    else if (find_cycle(view, HOLD_LIKELY, &cause))
        cause.kind = CAUSE_CYCLE;
    else
        return find_lesser_cause(view);
    return cause;
}

static struct cause find_cause(const struct job_view *view)
{
    const struct cause cause = find_known_cause(view);
    if (cause.kind == CAUSE_RANKS && cause.culprits[0]->blocked_in &&
        view->world->n_ranks < view->world->size)
        return (struct cause){.kind = CAUSE_UNREPORTED};
    return cause;
}

static const char *state_of(const struct cause *cause)
{
    if (cause->kind == CAUSE_GROUP)
        return cause->group->state;
    return cause->kind == CAUSE_NONE ? "running" : cause->kind == CAUSE_DEADLOCK ? "deadlocked" : "stuck";
}

static void format_summary(FILE *out, const struct job_view *view, const struct cause *cause)
{
    const size_t listed = MIN(cause->count, CULPRITS_MAX);
    size_t waiting = view->process_count - count_processes(view, is_outside_calls);

    switch (cause->kind) {
    case CAUSE_DEADLOCK:
    case CAUSE_CYCLE:
        return format_cycle(out, cause->culprits, listed, cause->count, cause->kind == CAUSE_DEADLOCK);
    case CAUSE_RANKS:
        waiting -= cause->culprits[0]->blocked_in ? cause->count : 0;
        return format_culprits(out, cause->culprits, listed, cause->count, waiting, view->process_count);
    case CAUSE_MISMATCH:
        return (void)fprintf(out, "every rank waits, after a mismatch in %s", cause->group->mismatch);
    case CAUSE_UNREPORTED:
        return (void)fprintf(
            out, "ranks wait, and nothing is known of %zu of its %u ranks; check the daemons on their nodes",
            view->world->size - view->world->n_ranks, view->world->size);
    case CAUSE_GROUP:
        return (void)fprintf(out, "group \"%s\": %s", cause->group->name, cause->group->summary);
    default:
        fputs("nothing is stuck", out);
    }
}

static size_t distance_from_cause(const struct process *process)
{
    size_t distance = 0;
    for (; process->blocked_by && distance < CHAIN_LINES_MAX; process = process->blocked_by)
        distance++;
    return distance;
}

/* Ranks in one collective call share a line. Every other wait has its own. */
static bool share_line(const struct process *a, const struct process *b)
{
    const struct wait *x = a->blocked_in, *y = b->blocked_in;
    return x->group == y->group && x->kind == y->kind && x->peer == y->peer &&
           x->call->number == y->call->number && strcmp(x->call->collective, y->call->collective) == 0 &&
           x->call->tag == y->call->tag;
}

static int compare_lines(const void *left, const void *right)
{
    const struct process *a = *(struct process *const *)left, *b = *(struct process *const *)right;
    const struct wait *x = a->blocked_in, *y = b->blocked_in;
    return ORDER(!a->blocked_by, !b->blocked_by) ?: ORDER(distance_from_cause(a), distance_from_cause(b))
               ?: ORDER(y->kind, x->kind) ?: ORDER(x->group->n_ranks, y->group->n_ranks) ?: ORDER(x->group, y->group)
               ?: ORDER(x->call->number, y->call->number) ?: ORDER(x->peer, y->peer)
               ?: strcmp(x->call->collective, y->call->collective) ?: ORDER(a->view->rank, b->view->rank);
}

/* Closes the stream that wrote `*text`. Returns false if it failed. */
static bool finish_text(FILE *out, char **text)
{
    if (fclose(out) != 0)
        free(TAKE(*text));
    return *text;
}

static bool add_chain(Pb__Job *job, const struct job_view *view)
{
    CLEANUP(free) const struct process **waiting = calloc(view->process_count + 1, sizeof(*waiting));
    size_t count = 0, size;
    if (!waiting || !(job->chain = calloc(CHAIN_LINES_MAX, sizeof(*job->chain))))
        return false;

    for (size_t i = 0; i < view->process_count; i++)
        if (view->processes[i]->blocked_in)
            waiting[count++] = view->processes[i];
    qsort(waiting, count, sizeof(*waiting), compare_lines);

    for (size_t first = 0, end = 0; first < count && job->n_chain < CHAIN_LINES_MAX; first = end) {
        while (end < count && share_line(waiting[first], waiting[end]))
            end++;
        char **line = &job->chain[job->n_chain++];
        FILE *out = open_memstream(line, &size);
        if (!out)
            return false;
        if (job->n_chain == CHAIN_LINES_MAX && end < count)
            fprintf(out, "%zu more ranks wait", count - first);
        else
            format_chain_line(out, view->graph, waiting + first, end - first);
        if (!finish_text(out, line))
            return false;
    }
    return true;
}

static bool add_culprits(Pb__Job *job, const struct cause *cause)
{
    job->culprits = message_array_new(&pb__culprit__descriptor, CULPRITS_MAX);
    for (; job->culprits && job->n_culprits < MIN(cause->count, CULPRITS_MAX); job->n_culprits++) {
        const struct process *process = cause->culprits[job->n_culprits];
        Pb__Culprit *culprit = job->culprits[job->n_culprits];
        culprit->placed_case =
            process->view->placed_case ? PB__CULPRIT__PLACED_RANK : PB__CULPRIT__PLACED__NOT_SET;
        culprit->rank = process->view->job_rank;
        culprit->pid = process->view->pid;
        culprit->node = process->view->node;
        culprit->site = (Pb__Site *)process->site;
    }
    return job->culprits;
}

/* The processes of a job are in the order of their nodes. */
static uint32_t count_nodes(const struct job_view *view)
{
    uint32_t count = 0;
    for (size_t i = 0; i < view->process_count; i++)
        count += !i || strcmp(view->processes[i - 1]->view->node, view->processes[i]->view->node) != 0;
    return count;
}

static void place_ranks(const struct job_view *view, Pb__Finding *group)
{
    for (size_t i = 0; i < group->n_ranks; i++) {
        const struct process *process = process_at(view->graph, group, i);
        if (process->group != view->world)
            continue;
        group->ranks[i]->placed_case = PB__RANK_VIEW__PLACED_JOB_RANK;
        group->ranks[i]->job_rank = group == view->world ? group->ranks[i]->rank : process->view->rank;
    }
}

static void describe_groups(Pb__Job *job, const struct job_view *view)
{
    job->mode = "offload";
    for (size_t i = 0; i < view->group_count; i++) {
        Pb__Finding *group = view->groups[i];
        group->job = job->name;
        place_ranks(view, group);
        job->slurm_job = job->slurm_job ?: group->slurm_job;
        job->age_ms = MAX(job->age_ms, group->age_ms);
        job->groups += group->source != PB__SOURCE__RECORD;
        if (group->source == PB__SOURCE__WATCHED)
            job->mode = "watch";
    }
}

static int compare_ranks(const void *left, const void *right)
{
    const struct process *a = *(struct process *const *)left, *b = *(struct process *const *)right;
    return ORDER(b->view->placed_case, a->view->placed_case) ?: ORDER(a->view->rank, b->view->rank);
}

/* A PyTorch job's first group is named as if it were made from another. */
static char *name_job(const char *world)
{
    const size_t stem = name_stem_length(world);
    return strndup(world, memchr(world, '@', stem) ? stem : strlen(world));
}

static Pb__Job *job_new(const struct job_view *view)
{
    CLEANUP(job_free) Pb__Job *job = malloc(sizeof(*job));
    if (!job)
        return NULL;
    *job =
        (Pb__Job){PB_BASE(job), .name = name_job(view->world->name), .uid = view->world->uid,
                  .size = MAX(view->world->size, (uint32_t)view->process_count), .nodes = count_nodes(view)};
    if (!job->name)
        return NULL;
    describe_groups(job, view);
    qsort(view->processes, view->process_count, sizeof(*view->processes), compare_ranks);

    const struct cause cause = find_cause(view);
    const bool is_explained = cause.kind != CAUSE_NONE && cause.kind != CAUSE_GROUP;
    job->state = (char *)state_of(&cause);
    job->needs_overview =
        is_explained && (view->group_count > 1 || view->world->source != PB__SOURCE__GROUP ||
                         cause.kind != CAUSE_RANKS || !view->world->troubled);

    size_t size;
    FILE *out = open_memstream(&job->summary, &size);
    if (!out)
        return NULL;
    format_summary(out, view, &cause);
    return finish_text(out, &job->summary) && add_culprits(job, &cause) &&
                   (!is_explained || add_chain(job, view))
               ? TAKE(job)
               : NULL;
}

static int compare_leaders(const struct process *a, const struct process *b)
{
    const Pb__Finding *x = a->leader->group, *y = b->leader->group;
    return ORDER(x->uid, y->uid) ?: strcmp(x->name, y->name) ?: ORDER(a->leader, b->leader);
}

static int compare_processes(const void *left, const void *right)
{
    const struct process *a = *(struct process *const *)left, *b = *(struct process *const *)right;
    return compare_leaders(a, b) ?: ORDER(a, b);
}

static int compare_groups(const void *left, const void *right, void *graph)
{
    const Pb__Finding *a = *(Pb__Finding *const *)left, *b = *(Pb__Finding *const *)right;
    return compare_leaders(process_at(graph, a, 0), process_at(graph, b, 0))
               ?: finding_compare_importance(a, b);
}

int analyze_jobs(struct findings *findings, const struct wait_graph *graph)
{
    CLEANUP(free) struct process **processes = calloc(graph->process_count + 1, sizeof(*processes));
    CLEANUP(free) Pb__Finding **groups = calloc(findings->row_count + 1, sizeof(*groups));
    size_t group_count = 0;
    findings->jobs = calloc(graph->process_count + 1, sizeof(*findings->jobs));
    if (!processes || !groups || !findings->jobs)
        return -ENOMEM;

    for (size_t i = 0; i < graph->process_count; i++)
        processes[i] = &graph->processes[i];
    for (size_t i = 0; i < findings->row_count; i++)
        if (!findings->rows[i].ending_case)
            groups[group_count++] = &findings->rows[i];
    qsort(processes, graph->process_count, sizeof(*processes), compare_processes);
    qsort_r(groups, group_count, sizeof(*groups), compare_groups, (void *)graph);

    for (size_t process = 0, group = 0; process < graph->process_count;) {
        const struct process *leader = processes[process]->leader;
        struct job_view view = {graph, leader->group, processes + process, 0, groups + group, 0};

        for (; process < graph->process_count && processes[process]->leader == leader; process++)
            view.process_count++;
        for (; group < group_count && process_at(graph, groups[group], 0)->leader == leader; group++)
            view.group_count++;
        if (!(findings->jobs[findings->job_count++] = job_new(&view)))
            return -ENOMEM;
    }
    return 0;
}
