/* This node's answer to a question about groups. */
#include "daemon/diagnosis/node_report.h"

#include <fcntl.h>
#include <utlist.h>

#include "daemon/diagnosis/query_message.h"
#include "daemon/group/failure.h"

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
        uint32_t pid;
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

static void add_process_states(struct node_report *report, const Pb__GroupView *view)
{
    for (size_t i = 0; i < view->n_ranks; i++) {
        Pb__RankView *rank = view->ranks[i];
        struct known_process *known = &report->known[rank->pid % LENGTH(report->known)];
        if (!rank->present)
            continue;
        if (!known->state || known->pid != rank->pid)
            *known = (struct known_process){rank->pid, read_process_state(rank->pid)};
        rank->process = (char *)known->state;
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
        add_process_states(report, &snapshot->view);
}

static void add_group(struct node_report *report, struct group *group)
{
    if (!report->message.cut)
        add_fresh(report, snapshot_of_group(group, report->calls, CALLS_PER_GROUP));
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

static void add_ended_groups(struct node_report *report, const struct user_history *user)
{
    struct snapshot *snapshot = user->snapshots;
    for (size_t seen = 0, added = 0; seen < user->count && added < ENDED_GROUPS_PER_USER; seen++) {
        snapshot = snapshot->prev; /* newest first: the head's `prev` is the tail */
        if (!inquiry_is_about(report->question->inquiry, user->uid, snapshot->name))
            continue;
        snapshot->view.ended_ms = (uint64_t)((clock_now() - snapshot->taken) / MILLISECOND);
        snapshot_show_calls(snapshot, report->calls);
        add(report, snapshot);
        added++;
    }
}

static void add_all(struct node_report *report, const struct status *status, struct history *history)
{
    const Pb__Inquiry *inquiry = report->question->inquiry;

    for (struct group *group = status->groups->by_generation; group; group = group->hh.next)
        if (!group->formation->channel &&
            inquiry_is_about(inquiry, group->formation->uid, group->formation->name))
            add_group(report, group);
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
