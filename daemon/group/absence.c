/* The participant's side of the pause protocol. */
#include "daemon/group/absence.h"

#include <errno.h>
#include <utlist.h>

#include "daemon/group/failure.h"
#include "daemon/group/neighbours.h"
#include "daemon/util/timer.h"

/* How often an absent node is probed. Most restarts take less. */
#define PROBE_INTERVAL SECOND

struct absence {
    struct absence *prev, *next;
    struct group *group;
    uint32_t group_node;
    bool drained; /* its DRAIN has been answered, so it may disconnect */
    struct event *timer; /* pending while the node is disconnected */
    int64_t deadline;

    Pb__Pause question; /* its latest request */
    bool unanswered;
};

struct absences {
    struct absence *list;
    uint32_t serial; /* of the latest quiesce request to the runner */
    uint64_t exchange;
};

static void absence_free(struct absences *absences, struct absence *absence)
{
    DL_DELETE(absences->list, absence);
    event_free(absence->timer);
    free(absence);
}

void absences_free(struct absences *absences)
{
    while (absences && absences->list)
        absence_free(absences, absences->list);
    free(absences);
}

static struct absence *find(const struct group *group, uint32_t group_node)
{
    struct absence *absence = NULL;
    if (group->absences)
        DL_SEARCH_SCALAR(group->absences->list, absence, group_node, group_node);
    return absence;
}

static bool has_returned(const struct absence *absence)
{
    return absence->question.stage == PB__PAUSE__STAGE__RESUME;
}

static void update_quiesce(struct group *group, struct quiesce order)
{
    bool held = false;
    for (const struct absence *absence = group->absences->list; absence; absence = absence->next)
        held |= !has_returned(absence);

    order.kind = held ? MAX(order.kind, QUIESCE_HOLD) : QUIESCE_NONE;
    order.serial = ++group->absences->serial;
    engine_request_quiesce(group->engine, group->handle, &order);
}

static void end(struct absence *absence)
{
    struct group *group = absence->group;
    absence_free(group->absences, absence);
    update_quiesce(group, (struct quiesce){0});
}

static void await_return(struct absence *absence)
{
    const int64_t left = absence->deadline - clock_now();
    timer_set(absence->timer, MAX(MIN(left, PROBE_INTERVAL), 0));
}

/* A daemon that was stopped and then started has no saved state, and reports the group's loss only if
 * asked. */
static void on_timer(UNUSED int fd, UNUSED short what, void *context)
{
    struct absence *absence = context;
    if (clock_now() < absence->deadline) {
        neighbour_notify(absence->group, group_table_index(absence->group, absence->group_node));
        return await_return(absence);
    }
    failure_lose_group_node(absence->group, absence->group_node, RESTART_TIMED_OUT);
    end(absence);
}

static struct absence *absence_get(struct group *group, uint32_t group_node)
{
    struct absence *absence = find(group, group_node);
    if (absence)
        return absence;

    if (!group->absences && !(group->absences = calloc(1, sizeof(*group->absences))))
        return NULL;
    absence = malloc(sizeof(*absence));
    struct event *timer = absence ? evtimer_new(group->runtime->base, on_timer, absence) : NULL;
    if (!timer) {
        free(absence);
        return NULL;
    }
    *absence = (struct absence){
        .group = group, .group_node = group_node, .timer = timer, .question = PB__PAUSE__INIT};
    DL_APPEND(group->absences->list, absence);

    /* Monitor the node. If its loss went unnoticed, the group would stay paused for ever. */
    if (group_node != group->group_node)
        neighbour_add(group, group_node);
    return absence;
}

static void answer(const struct groups *groups, uint32_t node, Pb__Pause question, uint64_t last_call,
                   uint64_t exchange)
{
    question.last_call = last_call;
    question.exchange = exchange;
    peers_send(groups->runtime->peers, node, NOTICE(PAUSED, .paused = &question));
}

/* Returns true if the Formation may still be on its way here. The request can then be ignored, because it
 * will be repeated. */
static bool is_forming(const struct groups *groups, const Pb__Pause *question)
{
    const struct group_name name = group_name_of(question->uid, question->name, question->shrinks);
    return question->stage == PB__PAUSE__STAGE__HOLD &&
           groups->owner.is_joining(groups->owner.context, &name) &&
           !tombstone_exists(groups, question->generation);
}

/* A group that has ended here counts as having agreed to every call before its first failed one. */
static void answer_for_unknown_group(struct groups *groups, uint32_t node, const Pb__Pause *question)
{
    const uint64_t first_call = tombstone_send(groups, node, question->generation);
    answer(groups, node, *question, MAX(first_call, 1) - 1, 0);
}

/* Records the restarted node's new addresses. This is safe because the runner is held with its routes
 * closed, and so is not reading them. */
static void note_return(struct absence *absence, uint64_t incarnation, Pb__Worker **worker)
{
    Pb__GroupNode *group_node = absence->group->record->formed->group_nodes[absence->group_node];
    evtimer_del(absence->timer);
    if (!absence->drained || !*worker || !(*worker)->n_rails)
        return;
    message_free(group_node->worker);
    group_node->worker = TAKE(*worker);
    group_node->incarnation = incarnation;
}

void absence_take(struct groups *groups, uint32_t node, Pb__Pause *message)
{
    struct group *group = group_by_generation(groups, message->generation);
    Pb__Pause question = PB__PAUSE__INIT;
    question.generation = message->generation;
    question.stage = message->stage;
    question.incarnation = message->incarnation;
    if (question.stage == PB__PAUSE__STAGE__HOLD)
        peers_note_restart(groups->runtime->peers, node);
    if (!group && !is_forming(groups, message))
        answer_for_unknown_group(groups, node, &question);
    if (!group)
        return;

    const uint32_t group_node = group_node_index(group, node);
    if (group_node == GROUP_NODE_NONE)
        return;
    struct absence *absence = absence_get(group, group_node);
    if (!absence)
        return failure_out_of_memory(group, false);

    absence->question = question;
    absence->unanswered = true;
    if (has_returned(absence)) {
        note_return(absence, message->incarnation, &message->worker);
        absence->drained = false;
    }
    if (question.stage == PB__PAUSE__STAGE__DRAIN)
        update_quiesce(group, (struct quiesce){QUIESCE_DRAIN, 0, message->last_call, message->exchange});
    else
        update_quiesce(group, (struct quiesce){0});
}

void absences_take_report(struct group *group, const struct quiesce *report)
{
    struct absences *absences = group->absences;
    struct absence *absence, *next;
    if (!absences || report->serial != absences->serial)
        return;

    absences->exchange = report->exchange;
    DL_FOREACH_SAFE(absences->list, absence, next) {
        const uint32_t node = group_table_index(group, absence->group_node);
        if (!absence->unanswered)
            continue;
        /* A node that was restarting may have missed the Failure. */
        if (!group_is_healthy(group))
            failure_send(group->groups, node, &group->failure);
        answer(group->groups, node, absence->question, report->last_call, report->exchange);
        absence->unanswered = false;
        absence->drained |= absence->question.stage == PB__PAUSE__STAGE__DRAIN;
        if (has_returned(absence))
            absence_free(absences, absence);
    }
}

bool absences_exist(const struct group *group)
{
    return group->absences && group->absences->list;
}

void absences_monitor(const struct group *group)
{
    for (const struct absence *absence = group->absences ? group->absences->list : NULL; absence;
         absence = absence->next)
        peers_monitor_next_beat(group->runtime->peers, group_table_index(group, absence->group_node));
}

void absence_end_own(struct group *group)
{
    struct absence *absence = find(group, group->group_node);
    if (absence)
        end(absence);
}

bool absence_note_loss(struct group *group, uint32_t group_node)
{
    struct absence *absence = find(group, group_node);
    if (absence && !absence->drained)
        end(TAKE(absence));
    if (absence && !evtimer_pending(absence->timer, NULL)) {
        absence->deadline = clock_now() + group->runtime->node_table->config->peer_timeout;
        await_return(absence);
    }
    return absence;
}

void absences_save(const struct absences *absences, Pb__SavedPause *saved, Pb__SavedAbsence *rows)
{
    saved->exchange = absences->exchange;
    for (const struct absence *absence = absences->list; absence; absence = absence->next) {
        if (has_returned(absence))
            continue;
        Pb__SavedAbsence *row = saved->absences[saved->n_absences] = &rows[saved->n_absences];
        pb__saved_absence__init(row);
        row->group_node = absence->group_node;
        row->drained = absence->drained;
        saved->n_absences++;
    }
}

int absences_inherit(struct group *group, const Pb__SavedPause *saved)
{
    for (size_t i = 0; i < saved->n_absences; i++) {
        struct absence *absence = absence_get(group, saved->absences[i]->group_node);
        if (!absence)
            return -ENOMEM;
        absence->drained = saved->absences[i]->drained;
        group->absences->exchange = saved->exchange;
    }
    return 0;
}
