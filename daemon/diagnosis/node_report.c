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

static void add_process_states(struct node_report *node_report, const Pb__GroupView *view)
{
    for (size_t i = 0; i < view->n_ranks; i++) {
        Pb__RankView *rank = view->ranks[i];
        struct known_process *known = &node_report->known[rank->pid % LENGTH(node_report->known)];
        if (!rank->present)
            continue;
        if (!known->state || known->pid != rank->pid)
            *known = (struct known_process){rank->pid, read_process_state(rank->pid)};
        rank->process = (char *)known->state;
    }
}

static bool make_room(struct node_report *node_report)
{
    if (node_report->message.n_groups < node_report->room)
        return true;
    Pb__GroupView **groups =
        reallocarray(node_report->message.groups, 2 * node_report->room + 1, sizeof(*groups));
    if (!groups)
        return false;
    node_report->message.groups = groups;
    node_report->room = 2 * node_report->room + 1;
    return true;
}

/* `snapshot` is NULL if its allocation failed. The report is then marked as cut. */
static void add(struct node_report *node_report, struct snapshot *snapshot)
{
    if (snapshot && node_report->bytes + snapshot->bytes <= NODE_REPORT_BYTES_MAX && make_room(node_report)) {
        node_report->bytes += snapshot->bytes;
        node_report->message.groups[node_report->message.n_groups++] = &snapshot->view;
    } else {
        node_report->message.cut = true;
    }
}

static void add_fresh(struct node_report *node_report, struct snapshot *snapshot)
{
    add(node_report, snapshot);
    if (!snapshot)
        return;
    DL_APPEND(node_report->fresh, snapshot);
    if (node_report->question->inquiry->topic == PB__TOPIC__WHY)
        add_process_states(node_report, &snapshot->view);
}

static void add_group(struct node_report *node_report, struct group *group)
{
    if (!node_report->message.cut)
        add_fresh(node_report, snapshot_of_group(group, node_report->calls, CALLS_PER_GROUP));
    if (node_report->question->inquiry->topic == PB__TOPIC__ABORT)
        failure_abort(group, node_report->question->cause);
}

static void add_local_join(struct node_report *node_report, struct local_join *local_join)
{
    if (!node_report->message.cut)
        add_fresh(node_report, snapshot_of_local_join(local_join));
    if (node_report->question->inquiry->topic == PB__TOPIC__ABORT)
        local_join_refuse_all(local_join, PB__STATUS__ABORTED, node_report->question->cause);
}

static void add_ended_groups(struct node_report *node_report, const struct user_history *user_history)
{
    struct snapshot *snapshot = user_history->snapshots;
    for (size_t seen = 0, added = 0; seen < user_history->count && added < ENDED_GROUPS_PER_USER; seen++) {
        snapshot = snapshot->prev; /* newest first: the head's `prev` is the tail */
        if (!inquiry_is_about(node_report->question->inquiry, user_history->uid, snapshot->name))
            continue;
        snapshot->view.ended_ms = (uint64_t)((clock_now() - snapshot->taken) / MILLISECOND);
        snapshot_show_calls(snapshot, node_report->calls);
        add(node_report, snapshot);
        added++;
    }
}

static void add_all(struct node_report *node_report, const struct status *status, struct history *history)
{
    const Pb__Inquiry *inquiry = node_report->question->inquiry;

    for (struct group *group = status->groups->by_generation; group; group = group->hh.next)
        if (inquiry_is_about(inquiry, group->formation->uid, group->formation->name))
            add_group(node_report, group);
    for (struct local_join *local_join = status->joins->local_joins; local_join;
         local_join = local_join->hh.next)
        if (local_join->joining_ranks &&
            inquiry_is_about(inquiry, (uint32_t)local_join->name.uid, local_join->name.text))
            add_local_join(node_report, local_join);

    history_expire(history);
    for (const struct user_history *user_history = history->user_histories; user_history;
         user_history = user_history->next)
        add_ended_groups(node_report, user_history);
}

void node_report_send(struct status *status, struct history *history, uint32_t node,
                      const Pb__Question *question)
{
    struct node_report node_report = {
        .question = question,
        .calls = question->inquiry->topic == PB__TOPIC__HISTORY ? question->inquiry->calls : 1,
        .message = PB__NODE_REPORT__INIT,
    };
    node_report.message.id = question->id;

    struct group *group = group_by_generation(status->groups, question->generation);
    if (!question->generation)
        add_all(&node_report, status, history);
    else if (group)
        add_group(&node_report, group);
    query_message_send(status, node, PB__QUERY_MESSAGE__KIND_NODE_REPORT, &node_report.message.base);

    struct snapshot *snapshot, *next;
    DL_FOREACH_SAFE(node_report.fresh, snapshot, next)
        snapshot_free(snapshot);
    free(node_report.message.groups);
}
