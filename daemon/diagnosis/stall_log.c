/* Logs calls that have been stuck for longer than stall_report. */
#include "daemon/diagnosis/stall_log.h"

#include <errno.h>

#include "daemon/diagnosis/query_message.h"
#include "daemon/group/member_progress.h"
#include "daemon/util/log.h"
#include "daemon/util/timer.h"
#include "daemon/watch/checker.h"

#define SCAN_INTERVAL_MIN (100 * MILLISECOND)
/* All nodes notice a stall at about the same time, so their questions are staggered by this much: first
 * node 0, then 1, then 2-3, then 4-7. */
#define STAGGER (2 * SCAN_INTERVAL_MIN)
#define OPEN_INQUIRIES_MAX 64
/* The daemon's own inquiries count against no real user. */
#define UID_NONE UINT32_MAX

static int64_t stall_threshold(const struct runtime *runtime)
{
    return runtime->node_table->config->stall_report;
}

/* Returns the earliest time at which a member began to wait in an unreported call, or NEVER. */
static int64_t waiting_since(const struct group *group)
{
    struct progress_scan scan = {.group = group};
    int64_t since = NEVER;
    for (uint32_t i = 0; i < group->member_count && !group->formation->channel; i++) {
        const int64_t message =
            group->members[i].client ? message_progress_of(&group->members[i]).since : NEVER;
        if (message > group->stall.messages_reported)
            since = MIN(since, message);

        const uint64_t call = group->members[i].client ? member_progress_of(&scan, i).waits_in : 0;
        if (call > group->stall.reported && call < group->failure.first_call)
            since = MIN(since, (int64_t)shm_slot(&group->shm, i, call)->time);
    }
    return since;
}

/* Returns when to ask about the group. A call that was found not to be stuck is asked about again, because
 * one of its ranks may stop later. */
static int64_t question_due(const struct group *group)
{
    const int64_t since = waiting_since(group), stuck_after = stall_threshold(group->runtime);
    if (since == NEVER)
        return NEVER;

    int64_t due = MAX(since + stuck_after, group->stall.asked + stuck_after / 4);
    for (uint32_t group_node = group->group_node; group_node; group_node /= 2)
        due += STAGGER;
    return due;
}

/* Call 0 stands for the sends and receives that are overdue. */
static bool is_reported(const struct group *group, uint64_t call)
{
    return call ? call <= group->stall.reported
                : clock_now() - group->stall.messages_reported < 2 * stall_threshold(group->runtime);
}

static void report(struct status *status, UNUSED const struct asker *asker, const Pb__Findings *findings)
{
    const Pb__Finding *finding = findings && findings->n_groups ? findings->groups[0] : NULL;
    const struct group *group = finding ? group_by_generation(status->groups, finding->generation) : NULL;
    if (!group || !finding->call || strcmp(finding->state, "stuck") != 0 ||
        is_reported(group, finding->call->number))
        return;

    Pb__Stall stall = PB__STALL__INIT;
    stall.generation = group->generation;
    stall.call = finding->call->number;
    stall.summary = finding->summary;
    for (size_t i = 0; i < group->formation->n_group_nodes; i++)
        query_message_send(status, group_table_index(group, (uint32_t)i), PB__QUERY_MESSAGE__KIND_STALL,
                           &stall.base);
}

static void ask(const struct stalls *stalls, struct group *group)
{
    const struct asker asker = {
        .uid = UID_NONE, .stuck_after = stall_threshold(group->runtime), .conclude = report};
    Pb__Question question = PB__QUESTION__INIT;
    question.inquiry = &(Pb__Inquiry)PB__INQUIRY__INIT;
    question.generation = group->generation;
    stalls_note_question(group);
    inquiry_open(stalls->inquiries, &asker, group, &question);
}

static void report_job(struct status *status, UNUSED const struct asker *asker, const Pb__Findings *findings)
{
    const Pb__Job *found = findings && findings->n_jobs ? findings->jobs[0] : NULL;
    const struct mpi_job *job =
        found && found->needs_overview ? mpi_job_find(status->mpi_jobs, found->uid, found->name) : NULL;
    if (!job)
        return;

    CLEANUP(free) char *text = NULL;
    if (asprintf(&text, "it is stuck: %s", found->summary) >= 0)
        checker_send_stall(job, text);
}

void stalls_ask_about_job(const struct stalls *stalls, const struct mpi_job *job)
{
    const int64_t threshold = stall_threshold(job->jobs->runtime);
    const struct asker asker = {
        .uid = UID_NONE, .stuck_after = MIN(threshold, SECOND), .conclude = report_job};
    Pb__Inquiry inquiry = {PB_BASE(inquiry), .name = (char *)job->name, .owner_case = PB__INQUIRY__OWNER_UID,
                           .uid = job->account->uid};

    if (threshold && inquiries_count(stalls->inquiries, UID_NONE) < OPEN_INQUIRIES_MAX)
        inquiry_open_at(stalls->inquiries, &asker, job->nodes, job->node_count,
                        &(Pb__Question){PB_BASE(question), .inquiry = &inquiry});
}

/* A call that begins after this scan cannot be due for a whole stall_report, so that is the usual interval
 * between scans. */
static void on_scan(UNUSED int fd, UNUSED short what, void *context)
{
    const struct stalls *stalls = context;
    const struct status *status = stalls->inquiries->status;
    if (!stall_threshold(status->runtime))
        return;

    const int64_t now = clock_now();
    int64_t next = now + stall_threshold(status->runtime);
    uint32_t open = inquiries_count(stalls->inquiries, UID_NONE);

    for (struct group *group = status->groups->by_generation; group; group = group->hh.next) {
        int64_t due = question_due(group);
        if (due <= now && open < OPEN_INQUIRIES_MAX) {
            ask(stalls, group);
            open++;
            due = question_due(group);
        }
        next = MIN(next, due);
    }
    if (status->groups->by_generation)
        timer_set(stalls->timer, MAX(next - now, SCAN_INTERVAL_MIN));
}

int stalls_start(struct stalls *stalls, struct inquiries *inquiries)
{
    *stalls = (struct stalls){inquiries, evtimer_new(inquiries->status->runtime->base, on_scan, stalls), 0};
    return stalls->timer ? 0 : -ENOMEM;
}

void stalls_stop(struct stalls *stalls)
{
    event_destroy(stalls->timer);
}

void stalls_watch(struct stalls *stalls)
{
    const int64_t stuck_after = stall_threshold(stalls->inquiries->status->runtime);
    if (stuck_after != stalls->planned_for)
        timer_set(stalls->timer, 0);
    else if (stuck_after)
        timer_ensure(stalls->timer, stuck_after);
    stalls->planned_for = stuck_after;
}

void stalls_unwatch(struct stalls *stalls)
{
    evtimer_del(stalls->timer);
}

void stalls_note_question(struct group *group)
{
    group->stall.asked = clock_now();
}

void stalls_take_report(const struct status *status, uint32_t node, const Pb__Stall *stall)
{
    struct group *group = group_by_generation(status->groups, stall->generation);
    if (!group || group_node_index(group, node) == GROUP_NODE_NONE || is_reported(group, stall->call) ||
        !stall_threshold(status->runtime))
        return;
    group->stall.reported = MAX(group->stall.reported, stall->call);
    group->stall.messages_reported = clock_now() - stall_threshold(status->runtime) / 2;
    group_log(group, LOG_WARNING, stall->summary);
}
