/* Merges the nodes' views of each group into one finding per group. */
#include "daemon/analysis/findings.h"

#include <string.h>

#include "daemon/analysis/job_analysis.h"
#include "daemon/analysis/naming.h"
#include "daemon/analysis/stall_analysis.h"
#include "proto/base/slurm.h"
#include "proto/shm/mpi_record.h"

void findings_free(struct findings *findings)
{
    if (!findings)
        return;
    for (size_t i = 0; i < findings->row_count; i++)
        free(findings->rows[i].summary);
    for (size_t i = 0; i < findings->job_count; i++)
        job_free(findings->jobs[i]);
    free(findings->jobs);
    free(findings->message.jobs);
    free(findings->message.totals);
    free(findings->message.groups);
    free(findings->message.silent);
    free(findings->message.nodes);
    free(findings->rows);
    free(findings->ranks);
    free(findings->awaited);
    free(findings);
}
DEFINE_CLEANUP(struct findings *, findings_free)

static int compare_views(const void *left, const void *right)
{
    const Pb__GroupView *a = *(Pb__GroupView *const *)left, *b = *(Pb__GroupView *const *)right;
    return ORDER(a->uid, b->uid)
               ?: strcmp(a->name, b->name)
               ?: ORDER(a->generation, b->generation) ?: ORDER(a->shrinks, b->shrinks);
}

static int compare_ranks(const void *left, const void *right)
{
    return ORDER((*(Pb__RankView *const *)left)->rank, (*(Pb__RankView *const *)right)->rank);
}

static int compare_names(const Pb__Finding *a, const Pb__Finding *b)
{
    return ORDER(a->uid, b->uid) ?: strcmp(a->name, b->name);
}

static int compare_findings(const void *left, const void *right)
{
    const Pb__Finding *a = *(Pb__Finding *const *)left, *b = *(Pb__Finding *const *)right;
    return compare_names(a, b)
               ?: ORDER(a->ending_case, b->ending_case) ?: ORDER(a->age_ms + a->ended_ms, b->age_ms + b->ended_ms);
}

static void add_ranks(Pb__Finding *finding, const Pb__GroupView *view)
{
    for (size_t i = 0; i < view->n_ranks; i++) {
        Pb__RankView *rank = finding->ranks[finding->n_ranks++] = view->ranks[i];
        finding->slurm_job = finding->slurm_job ?: rank->slurm_job;
        for (size_t call = 0; call < rank->n_calls; call++)
            rank->calls[call]->age_ms += view->ended_ms;
    }
}

static void set_lateness(const Pb__Finding *finding, Pb__RankView *rank, uint64_t milliseconds)
{
    rank->lateness_ms = milliseconds;
    rank->lateness_percent = (uint32_t)MIN(100 * rank->lateness_ms / MAX(finding->age_ms, 1), 100);
}

/* A record has no times of other ranks' calls. But a rank that is late spends less time in the calls than
 * those that wait for it. */
static void estimate_lateness(const Pb__Finding *finding)
{
    uint64_t longest = 0;
    for (size_t i = 0; i < finding->n_ranks; i++)
        longest = MAX(longest, finding->ranks[i]->latency_ns);
    for (size_t i = 0; i < finding->n_ranks; i++)
        set_lateness(finding, finding->ranks[i], (longest - finding->ranks[i]->latency_ns) / MILLISECOND);
}

/* A group has ended when it has ended on every node. It is troubled if any node knows of a failure. */
static void merge(Pb__Finding *finding, Pb__GroupView *const *views, size_t count)
{
    bool failed = false, ended = true;
    uint64_t began_ms = 0, ended_ms = UINT64_MAX;

    for (size_t i = 0; i < count; i++) {
        const Pb__GroupView *view = views[i];
        if (*view->cause && !failed) {
            finding->cause = view->cause;
            failed = !view->orderly;
        }
        finding->paused |= view->paused && !view->ended;
        ended = ended && view->ended;
        ended_ms = MIN(ended_ms, view->ended_ms);
        began_ms = MAX(began_ms, view->age_ms + view->ended_ms);
        finding->size = MAX(finding->size, view->size);
        finding->label = *finding->label ? finding->label : view->label;
        finding->mismatch = *finding->mismatch ? finding->mismatch : view->mismatch;
        add_ranks(finding, view);
    }
    qsort(finding->ranks, finding->n_ranks, sizeof(*finding->ranks), compare_ranks);

    finding->name = views[0]->name;
    finding->uid = views[0]->uid;
    finding->generation = views[0]->generation;
    finding->shrinks = views[0]->shrinks;
    finding->ending_case = ended ? PB__FINDING__ENDING_ENDED_MS : PB__FINDING__ENDING__NOT_SET;
    finding->ended_ms = ended ? ended_ms : 0;
    finding->age_ms = began_ms - finding->ended_ms;
    finding->troubled = failed;
    finding->source = views[0]->source;
    if (finding->source == PB__SOURCE__WATCHED)
        estimate_lateness(finding);
    /* One node's processes may end before another's. */
    if (finding->source != PB__SOURCE__GROUP && !ended)
        finding->cause = "";
}

/* For a pending shrink, returns the failed group that is being shrunk, or NULL. It sorts after the shrink. */
static const Pb__Finding *find_parent(const Pb__Finding *finding, const Pb__Finding *end)
{
    for (const Pb__Finding *other = finding + 1; !finding->generation && finding->shrinks && other < end;
         other++)
        if (other->generation == finding->shrinks && other->uid == finding->uid)
            return other;
    return NULL;
}

/* In offload mode, a communicator has both a group and a record, and only the record has its label. The rows
 * are sorted by name, so the group comes first, and close by. */
static void pass_label(const Pb__Finding *record, Pb__Finding *first)
{
    const size_t length = strlen(record->name) - MIN(strlen(record->name), strlen(RECORD_NAME_SUFFIX));

    for (Pb__Finding *row = first + (record - first);
         row-- > first && strncmp(row->name, record->name, length) == 0;)
        if (row->uid == record->uid && !row->name[length])
            row->label = record->label;
}

static bool fill_rows(struct findings *findings, const struct evidence *evidence, Pb__GroupView **views,
                      size_t count)
{
    Pb__Finding *end_of_rows = findings->rows;

    qsort(views, count, sizeof(*views), compare_views);
    for (size_t first = 0, end = 0, ranks = 0; first < count; first = end) {
        while (end < count && compare_views(&views[first], &views[end]) == 0)
            end++;

        Pb__Finding *finding = end_of_rows++;
        pb__finding__init(finding);
        finding->ranks = findings->ranks + ranks;
        finding->awaited = findings->awaited + ranks;
        merge(finding, views + first, end - first);
        ranks += finding->n_ranks;
        if (finding->source == PB__SOURCE__RECORD)
            pass_label(finding, findings->rows);
    }

    for (Pb__Finding *finding = findings->rows; finding < end_of_rows; finding++) {
        if (analyze_finding(finding, find_parent(finding, end_of_rows), evidence) < 0)
            return false;
        findings->message.groups[findings->row_count++] = finding;
    }
    return true;
}

/* Adds the current wait to the awaited ranks' lateness, since a rank counts a delay itself only once it is
 * over. A rank that is kept waiting elsewhere is not to blame. */
static void charge_awaited(const Pb__Finding *finding, const struct wait_graph *graph)
{
    for (size_t i = 0;
         !finding->ending_case && finding->call && !finding->call->tagged_case && i < finding->n_awaited; i++)
        if (!process_of_rank(graph, finding, finding->awaited[i]->rank)->blocked_by)
            set_lateness(finding, finding->awaited[i], finding->awaited[i]->lateness_ms + finding->waited_ms);
}

static uint64_t time_in_other_groups(const Pb__Finding *finding, const struct wait_graph *graph, size_t index)
{
    return (process_at(graph, finding, index)->latency_ns - finding->ranks[index]->latency_ns) / MILLISECOND;
}

/* A rank is not to blame for the time it has spent in other groups' calls, beyond what all have. */
static void excuse_waits(const Pb__Finding *finding, const struct wait_graph *graph)
{
    const size_t count = finding->ending_case ? 0 : finding->n_ranks;
    uint64_t least = UINT64_MAX;

    for (size_t i = 0; i < count; i++)
        least = MIN(least, time_in_other_groups(finding, graph, i));
    for (size_t i = 0; i < count; i++) {
        Pb__RankView *rank = finding->ranks[i];
        set_lateness(finding, rank,
                     rank->lateness_ms -
                         MIN(rank->lateness_ms, time_in_other_groups(finding, graph, i) - least));
    }
}

static bool find_jobs(struct findings *findings, const struct evidence *evidence)
{
    CLEANUP(wait_graph) struct wait_graph graph = {0};
    if (wait_graph_build(&graph, findings, evidence->stuck_after, evidence->spread) < 0 ||
        analyze_jobs(findings, &graph) < 0)
        return false;

    for (size_t i = 0; i < findings->row_count; i++) {
        excuse_waits(&findings->rows[i], &graph);
        charge_awaited(&findings->rows[i], &graph);
    }
    findings->message.jobs = calloc(findings->job_count + 1, sizeof(*findings->message.jobs));
    return findings->message.jobs;
}

static bool has_calls(const Pb__Finding *finding)
{
    for (size_t i = 0; i < finding->n_ranks; i++)
        if (finding->ranks[i]->posted)
            return true;
    return false;
}

/* Records that only repeat a group, or that not all ranks have yet or any more, are shown if they matter. */
static bool is_worth_showing(const Pb__Finding *finding, const struct evidence *evidence)
{
    if (finding->source == PB__SOURCE__GROUP ||
        (finding->source == PB__SOURCE__WATCHED &&
         (finding->n_ranks == finding->size || !strchr(finding->name, '/'))))
        return true;
    return evidence->topic == PB__TOPIC__HISTORY ? has_calls(finding) : finding->troubled;
}

/* What an inquiry's name stands for. */
struct selection {
    const char *name;
    bool is_group; /* otherwise it is a job's name or Slurm id, or is empty */
    uint32_t slurm_job;
};

static bool is_selected(const Pb__Finding *finding, const struct selection *selection)
{
    const bool is_of_job = name_has_stem(finding->name, selection->name);
    if (selection->is_group)
        return strcmp(finding->name, selection->name) == 0 ||
               (is_of_job && finding->source == PB__SOURCE__RECORD);
    return !*selection->name || is_of_job || name_has_program(finding->name, selection->name) ||
           (finding->slurm_job && finding->slurm_job == selection->slurm_job);
}

/* Of the ended groups with one name, only the newest is shown, along with those it was shrunk from. */
static bool is_of_interest(const Pb__Finding *finding, const Pb__Finding *last,
                           const struct evidence *evidence)
{
    const bool follows = last && compare_names(last, finding) == 0;
    if (!finding->ending_case)
        return true;
    if (follows && last->ending_case && last->shrinks == finding->generation)
        return true;
    if (evidence->topic == PB__TOPIC__WHY)
        return evidence->name && *evidence->name && !follows;
    return evidence->topic != PB__TOPIC__ABORT && !(follows && last->ending_case);
}

static int compare_addresses(const void *a, const void *b)
{
    return ORDER(*(char *const *)a, *(char *const *)b);
}

/* A job is selected if one of its groups is. The groups point to their job's name. */
static bool select_jobs(struct findings *findings, const struct selection *selection)
{
    CLEANUP(free) const char **names = calloc(findings->row_count + 1, sizeof(*names));
    size_t count = 0;
    if (!names)
        return false;

    for (size_t i = 0; i < findings->row_count; i++)
        if (is_selected(&findings->rows[i], selection))
            names[count++] = findings->rows[i].job;
    qsort(names, count, sizeof(*names), compare_addresses);
    for (size_t i = 0; i < findings->job_count; i++)
        if (bsearch(&findings->jobs[i]->name, names, count, sizeof(*names), compare_addresses))
            findings->message.jobs[findings->message.n_jobs++] = findings->jobs[i];
    return true;
}

static bool select_rows(struct findings *findings, const struct evidence *evidence)
{
    struct selection selection = {evidence->name ?: "", false, slurm_job_parse(evidence->name)};
    Pb__Finding **groups = findings->message.groups;
    const Pb__Finding *last = NULL;

    for (size_t i = 0; i < findings->row_count; i++)
        selection.is_group |= strcmp(groups[i]->name, selection.name) == 0;
    qsort(groups, findings->row_count, sizeof(*groups), compare_findings);
    for (size_t i = 0; i < findings->row_count; i++)
        if (is_selected(groups[i], &selection) && is_worth_showing(groups[i], evidence) &&
            is_of_interest(groups[i], last, evidence))
            last = groups[findings->message.n_groups++] = groups[i];
    return select_jobs(findings, &selection);
}

static bool list_totals(Pb__Findings *message, const struct evidence *evidence)
{
    size_t count = 0;
    for (size_t i = 0; i < evidence->report_count; i++)
        count += evidence->reports[i]->n_totals;
    message->totals = calloc(count + 1, sizeof(*message->totals));

    for (size_t i = 0; message->totals && i < evidence->report_count; i++)
        for (size_t job = 0; job < evidence->reports[i]->n_totals; job++)
            message->totals[message->n_totals++] = evidence->reports[i]->totals[job];
    return message->totals;
}

static struct findings *findings_with_room(const struct evidence *evidence, size_t groups, size_t ranks)
{
    CLEANUP(findings_free) struct findings *findings = calloc(1, sizeof(*findings));
    if (!findings)
        return NULL;

    Pb__Findings *message = &findings->message;
    pb__findings__init(message);
    message->groups = calloc(groups + 1, sizeof(*message->groups));
    message->silent = calloc(evidence->silent_count + 1, sizeof(*message->silent));
    message->nodes = calloc(evidence->report_count + 1, sizeof(*message->nodes));
    findings->rows = calloc(groups + 1, sizeof(*findings->rows));
    findings->ranks = calloc(ranks + 1, sizeof(*findings->ranks));
    findings->awaited = calloc(ranks + 1, sizeof(*findings->awaited));
    if (!message->groups || !message->silent || !message->nodes || !findings->rows || !findings->ranks ||
        !findings->awaited || !list_totals(message, evidence))
        return NULL;
    findings->rank_count = ranks;

    for (; message->n_silent < evidence->silent_count; message->n_silent++)
        message->silent[message->n_silent] = evidence->silent[message->n_silent];
    for (size_t i = 0; i < evidence->report_count; i++)
        if (evidence->reports[i]->node)
            message->nodes[message->n_nodes++] = evidence->reports[i]->node;
    message->cut = evidence->cut;
    return TAKE(findings);
}

struct findings *findings_new(const struct evidence *evidence)
{
    size_t count = 0, listed = 0, ranks = 0;
    for (size_t i = 0; i < evidence->report_count; i++)
        count += evidence->reports[i]->n_groups;
    CLEANUP(free) Pb__GroupView **views = calloc(count + 1, sizeof(*views));
    if (!views)
        return NULL;

    for (size_t i = 0; i < evidence->report_count; i++) {
        for (size_t group = 0; group < evidence->reports[i]->n_groups; group++) {
            views[listed] = evidence->reports[i]->groups[group];
            ranks += views[listed++]->n_ranks;
        }
    }
    CLEANUP(findings_free) struct findings *findings = findings_with_room(evidence, count, ranks);
    if (!findings || !fill_rows(findings, evidence, views, count) || !find_jobs(findings, evidence) ||
        !select_rows(findings, evidence))
        return NULL;
    return TAKE(findings);
}
