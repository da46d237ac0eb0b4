/* This node's answer to a question about groups. */
#include "daemon/diagnosis/node_report.h"

#include <fcntl.h>
#include <utlist.h>

#include "daemon/analysis/naming.h"
#include "daemon/diagnosis/query_message.h"
#include "daemon/group/failure.h"
#include "proto/base/slurm.h"
#include "proto/base/threads.h"

#define NODE_REPORT_BYTES_MAX (16 * MIB) /* of snapshots; the message is a fraction of that */
#define ENDED_GROUPS_PER_USER 8

struct node_report {
    const Pb__Question *question;
    uint32_t calls; /* for each rank */
    Pb__NodeReport message;
    size_t room, bytes;
    struct snapshot *fresh; /* snapshots made for this report, and freed with it */

    /* A cache of process states, because one process may be in thousands of groups. */
    struct known_process {
        uint32_t pid, threads;
        const char *state;
    } known[256];
};

/* Returns a process's state in words, or "" if /proc does not show it. */
static const char *read_process_state(uint32_t pid)
{
    static const char *const states[UINT8_MAX + 1] = {
        ['R'] = "running", ['S'] = "sleeping", ['D'] = "in disk sleep",
        ['T'] = "stopped", ['t'] = "traced",   ['Z'] = "a zombie",
    };
    static const char label[] = "\nState:\t";
    char path[32], status[256] = "";

    snprintf(path, sizeof(path), "/proc/%u/status", pid);
    CLEANUP(close) const int fd = open(path, O_RDONLY | O_CLOEXEC);
    const char *line = fd >= 0 && read(fd, status, sizeof(status) - 1) > 0 ? strstr(status, label) : NULL;
    return line ? states[(uint8_t)line[strlen(label)]] ?: "" : "";
}

static void add_process_states(struct node_report *report, struct snapshot *snapshot)
{
    for (struct snapshot_row *row = snapshot->rows; row < snapshot->rows + snapshot->view.n_ranks; row++) {
        Pb__RankView *rank = &row->view;
        struct known_process *known = &report->known[rank->pid % LENGTH(report->known)];
        if (!rank->present)
            continue;
        if (!known->state || known->pid != rank->pid)
            *known =
                (struct known_process){rank->pid, threads_count(rank->pid), read_process_state(rank->pid)};
        rank->process = (char *)known->state;
        rank->is_sole = known->threads - 1 <= row->idle_threads;
    }
}

static bool make_room(struct node_report *report)
{
    if (report->message.n_groups < report->room)
        return true;
    Pb__GroupView **groups = reallocarray(report->message.groups, 2 * report->room + 1, sizeof(*groups));
    if (!groups)
        return false;
    report->message.groups = groups;
    report->room = 2 * report->room + 1;
    return true;
}

/* `snapshot` is NULL if its allocation failed. The report is then marked as cut. */
static void add(struct node_report *report, struct snapshot *snapshot)
{
    if (snapshot && report->bytes + snapshot->bytes <= NODE_REPORT_BYTES_MAX && make_room(report)) {
        report->bytes += snapshot->bytes;
        report->message.groups[report->message.n_groups++] = &snapshot->view;
    } else {
        report->message.cut = true;
    }
}

static void add_fresh(struct node_report *report, struct snapshot *snapshot)
{
    add(report, snapshot);
    if (!snapshot)
        return;
    DL_APPEND(report->fresh, snapshot);
    if (report->question->inquiry->topic == PB__TOPIC__WHY)
        add_process_states(report, snapshot);
}

static void add_group(struct node_report *report, struct group *group)
{
    struct snapshot *snapshot =
        report->message.cut ? NULL : snapshot_of_group(group, report->calls, CALLS_PER_GROUP);
    if (snapshot && report->question->inquiry->topic == PB__TOPIC__WHY && !report->question->generation)
        snapshot_add_sites(snapshot, group);
    add_fresh(report, snapshot);
    if (report->question->inquiry->topic == PB__TOPIC__ABORT)
        failure_abort(group, report->question->cause);
}

static void add_local_join(struct node_report *report, struct local_join *join)
{
    if (!report->message.cut)
        add_fresh(report, snapshot_of_local_join(join));
    if (report->question->inquiry->topic == PB__TOPIC__ABORT)
        local_join_refuse_all(join, PB__STATUS__ABORTED, report->question->cause);
}

static bool add_comm(void *context, struct snapshot *snapshot)
{
    struct node_report *report = context;
    add_fresh(report, snapshot);
    return !report->message.cut;
}

/* An abort takes only a group's own name. */
static bool is_named(const Pb__Inquiry *inquiry, uint32_t uid, const char *name, uint32_t slurm_job)
{
    const bool is_of_job =
        inquiry->topic != PB__TOPIC__ABORT &&
        ((slurm_job && slurm_job == slurm_job_parse(inquiry->name)) || name_has_program(name, inquiry->name));
    return inquiry_is_about(inquiry, uid, is_of_job ? inquiry->name : name);
}

static bool names_snapshot(const Pb__Inquiry *inquiry, const struct snapshot *snapshot)
{
    const bool is_of_job =
        snapshot->view.source == PB__SOURCE__RECORD && name_has_stem(snapshot->name, inquiry->name);
    return is_named(inquiry, snapshot->view.uid, is_of_job ? inquiry->name : snapshot->name,
                    snapshot->rows->view.slurm_job);
}

static void add_ended_groups(struct node_report *report, const struct user_history *user)
{
    struct snapshot *snapshot = user->snapshots;
    for (size_t seen = 0, added = 0; seen < user->count && added < ENDED_GROUPS_PER_USER; seen++) {
        snapshot = snapshot->prev; /* newest first: the head's `prev` is the tail */
        if (!names_snapshot(report->question->inquiry, snapshot))
            continue;
        snapshot->view.ended_ms = (uint64_t)((clock_now() - snapshot->taken) / MILLISECOND);
        snapshot_show_calls(snapshot, report->calls);
        add(report, snapshot);
        added++;
    }
}

static bool names_group(const Pb__Inquiry *inquiry, const struct group *group)
{
    return is_named(inquiry, group->formation->uid, group->formation->name, group_slurm_job(group));
}

static int compare_pids(const void *a, const void *b)
{
    return ORDER(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* Returns the sorted pids of the ranks that are in the report so far, or NULL if out of memory. */
static uint32_t *list_pids(const struct node_report *report, size_t *count)
{
    size_t room = 1;
    for (size_t i = 0; i < report->message.n_groups; i++)
        room += report->message.groups[i]->n_ranks;

    uint32_t *pids = calloc(room, sizeof(*pids));
    if (!pids)
        return NULL;
    for (size_t i = 0; i < report->message.n_groups; i++)
        for (size_t rank = 0; rank < report->message.groups[i]->n_ranks; rank++)
            pids[(*count)++] = report->message.groups[i]->ranks[rank]->pid;
    qsort(pids, *count, sizeof(*pids), compare_pids);
    return pids;
}

/* What holds a group up may lie in any other group of its job. Those have names like its own, or share its
 * processes. */
static void add_related_groups(struct node_report *report, const struct status *status)
{
    const Pb__Inquiry *inquiry = report->question->inquiry;
    size_t count = 0;
    CLEANUP(free) uint32_t *pids = list_pids(report, &count);

    report->message.cut |= !pids;
    for (struct group *group = status->groups->by_generation; group && pids; group = group->hh.next) {
        const uint32_t uid = group->formation->uid;
        if (group->formation->channel || names_group(inquiry, group) ||
            !inquiry_is_about(inquiry, uid, inquiry->name))
            continue;

        bool is_related = inquiry_is_about_job(inquiry, uid, group->formation->name, 0);
        for (uint32_t i = 0; i < group->member_count && !is_related; i++)
            is_related = group->members[i].pid &&
                         bsearch(&group->members[i].pid, pids, count, sizeof(*pids), compare_pids);
        if (is_related)
            add_group(report, group);
    }
}

/* The groups that are named come first, in case the report is cut. */
static void add_all(struct node_report *report, const struct status *status, struct history *history)
{
    const Pb__Inquiry *inquiry = report->question->inquiry;

    for (struct group *group = status->groups->by_generation; group; group = group->hh.next)
        if (!group->formation->channel && names_group(inquiry, group))
            add_group(report, group);
    for (const struct mpi_job *job = status->mpi_jobs->list; job && inquiry->topic != PB__TOPIC__ABORT;
         job = job->next)
        if (job->records && !report->message.cut &&
            inquiry_is_about_job(inquiry, job->account->uid, job->name, job->slurm_job))
            snapshots_of_mpi_job(job, report->calls, add_comm, report);
    if (*inquiry->name && (inquiry->topic == PB__TOPIC__WHY || inquiry->topic == PB__TOPIC__STRAGGLERS))
        add_related_groups(report, status);
    for (struct local_join *join = status->joins->local_joins; join; join = join->hh.next)
        if (local_join_is_shown(join) && inquiry_is_about(inquiry, (uint32_t)join->name.uid, join->name.text))
            add_local_join(report, join);

    history_expire(history);
    for (const struct user_history *user = history->users; user; user = user->next)
        add_ended_groups(report, user);
}

void node_report_send(struct status *status, struct history *history, uint32_t node,
                      const Pb__Question *question)
{
    struct node_report report = {
        .question = question,
        .calls = question->inquiry->topic == PB__TOPIC__HISTORY ? question->inquiry->calls : 1,
        .message = PB__NODE_REPORT__INIT,
    };
    report.message.id = question->id;

    struct group *group = group_by_generation(status->groups, question->generation);
    if (!question->generation)
        add_all(&report, status, history);
    else if (group)
        add_group(&report, group);
    query_message_send(status, node, PB__QUERY_MESSAGE__KIND_NODE_REPORT, &report.message.base);

    struct snapshot *snapshot, *next;
    DL_FOREACH_SAFE(report.fresh, snapshot, next)
        snapshot_free(snapshot);
    free(report.message.groups);
}
