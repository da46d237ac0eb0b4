/* Merges the nodes' views of each group into one finding per group. */
#include "daemon/diagnosis/findings.h"

#include <string.h>

#include "daemon/diagnosis/stall_analysis.h"

void findings_free(struct findings *findings)
{
    if (!findings)
        return;
    for (size_t i = 0; i < findings->row_count; i++)
        free(findings->rows[i].summary);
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
        for (size_t call = 0; call < rank->n_calls; call++)
            rank->calls[call]->age_ms += view->ended_ms;
    }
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
    }

    for (Pb__Finding *finding = findings->rows; finding < end_of_rows; finding++) {
        if (analyze_finding(finding, find_parent(finding, end_of_rows), evidence) < 0)
            return false;
        findings->message.groups[findings->row_count++] = finding;
    }
    return true;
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
        return evidence->named && !follows;
    return evidence->topic != PB__TOPIC__ABORT && !(follows && last->ending_case);
}

static void select_rows(struct findings *findings, const struct evidence *evidence)
{
    Pb__Finding **groups = findings->message.groups;
    const Pb__Finding *last = NULL;

    qsort(groups, findings->row_count, sizeof(*groups), compare_findings);
    for (size_t i = 0; i < findings->row_count; i++)
        if (is_of_interest(groups[i], last, evidence))
            last = groups[findings->message.n_groups++] = groups[i];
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
        !findings->awaited)
        return NULL;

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
    if (!findings || !fill_rows(findings, evidence, views, count))
        return NULL;
    select_rows(findings, evidence);
    return TAKE(findings);
}
