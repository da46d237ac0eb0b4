/* The participant's side of the pause protocol. */
#include "daemon/group/pause_participant.h"

#include <errno.h>
#include <utlist.h>

#include "daemon/group/failure.h"
#include "daemon/group/neighbours.h"
#include "daemon/util/timer.h"

/* How often an absent node is probed. Most restarts take less. */
#define PROBE_INTERVAL SECOND

struct pause_request {
    struct pause_request *prev, *next;
    struct group *group;
    uint32_t group_node;
    bool drained; /* its DRAIN has been answered, so it may disconnect */
    struct event *timer; /* pending while the node is disconnected */
    int64_t deadline;

    Pb__Pause question; /* its latest request */
    bool unanswered;
};

struct pause_requests {
    struct pause_request *list;
    uint32_t serial; /* of the latest quiesce request to the runner */
    uint64_t exchange;
};

static void pause_request_free(struct pause_requests *requests, struct pause_request *request)
{
    DL_DELETE(requests->list, request);
    event_free(request->timer);
    free(request);
}

void pause_requests_free(struct pause_requests *requests)
{
    while (requests && requests->list)
        pause_request_free(requests, requests->list);
    free(requests);
}

static struct pause_request *find(const struct group *group, uint32_t group_node)
{
    struct pause_request *request = NULL;
    if (group->pause_requests)
        DL_SEARCH_SCALAR(group->pause_requests->list, request, group_node, group_node);
    return request;
}

static bool has_returned(const struct pause_request *request)
{
    return request->question.stage == PB__PAUSE__STAGE__RESUME;
}

static void update_quiesce(struct group *group, struct quiesce request)
{
    bool held = false;
    for (const struct pause_request *each = group->pause_requests->list; each; each = each->next)
        held |= !has_returned(each);

    request.kind = held ? MAX(request.kind, QUIESCE_HOLD) : QUIESCE_NONE;
    request.serial = ++group->pause_requests->serial;
    engine_request_quiesce(group->engine, group->handle, &request);
}

static void end(struct pause_request *request)
{
    struct group *group = request->group;
    pause_request_free(group->pause_requests, request);
    update_quiesce(group, (struct quiesce){0});
}

static void await_return(struct pause_request *request)
{
    const int64_t left = request->deadline - clock_now();
    timer_set(request->timer, MAX(MIN(left, PROBE_INTERVAL), 0));
}

/* A daemon that was stopped and then started has no saved state, and reports the group's loss only if
 * asked. */
static void on_timer(UNUSED int fd, UNUSED short what, void *context)
{
    struct pause_request *request = context;
    if (clock_now() < request->deadline) {
        neighbour_notify(request->group, group_table_index(request->group, request->group_node));
        return await_return(request);
    }
    failure_lose_group_node(request->group, request->group_node, RESTART_TIMED_OUT);
    end(request);
}

static struct pause_request *pause_request_get(struct group *group, uint32_t group_node)
{
    struct pause_request *request = find(group, group_node);
    if (request)
        return request;

    if (!group->pause_requests && !(group->pause_requests = calloc(1, sizeof(*group->pause_requests))))
        return NULL;
    request = malloc(sizeof(*request));
    struct event *timer = request ? evtimer_new(group->runtime->base, on_timer, request) : NULL;
    if (!timer) {
        free(request);
        return NULL;
    }
    *request = (struct pause_request){
        .group = group, .group_node = group_node, .timer = timer, .question = PB__PAUSE__INIT};
    DL_APPEND(group->pause_requests->list, request);

    /* Monitor the node. If its loss went unnoticed, the group would stay paused for ever. */
    if (group_node != group->group_node)
        neighbour_add(group, group_node);
    return request;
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
static void note_return(struct pause_request *request, uint64_t incarnation, Pb__Worker **worker)
{
    Pb__GroupNode *group_node = request->group->record->formed->group_nodes[request->group_node];
    evtimer_del(request->timer);
    if (!request->drained || !*worker || !(*worker)->n_rails)
        return;
    message_free(group_node->worker);
    group_node->worker = TAKE(*worker);
    group_node->incarnation = incarnation;
}

void pause_request_take(struct groups *groups, uint32_t node, Pb__Pause *message)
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
    struct pause_request *request = pause_request_get(group, group_node);
    if (!request)
        return failure_out_of_memory(group, false);

    request->question = question;
    request->unanswered = true;
    if (has_returned(request)) {
        note_return(request, message->incarnation, &message->worker);
        request->drained = false;
    }
    if (question.stage == PB__PAUSE__STAGE__DRAIN)
        update_quiesce(group, (struct quiesce){QUIESCE_DRAIN, 0, message->last_call, message->exchange});
    else
        update_quiesce(group, (struct quiesce){0});
}

void pause_requests_take_report(struct group *group, const struct quiesce *report)
{
    struct pause_requests *requests = group->pause_requests;
    struct pause_request *request, *next;
    if (!requests || report->serial != requests->serial)
        return;

    requests->exchange = report->exchange;
    DL_FOREACH_SAFE(requests->list, request, next) {
        const uint32_t node = group_table_index(group, request->group_node);
        if (!request->unanswered)
            continue;
        /* A node that was restarting may have missed the Failure. */
        if (!group_is_healthy(group))
            failure_send(group->groups, node, &group->failure);
        answer(group->groups, node, request->question, report->last_call, report->exchange);
        request->unanswered = false;
        request->drained |= request->question.stage == PB__PAUSE__STAGE__DRAIN;
        if (has_returned(request))
            pause_request_free(requests, request);
    }
}

bool pause_requests_exist(const struct group *group)
{
    return group->pause_requests && group->pause_requests->list;
}

void pause_requests_monitor(const struct group *group)
{
    for (const struct pause_request *request = group->pause_requests ? group->pause_requests->list : NULL;
         request; request = request->next)
        peers_monitor_next_beat(group->runtime->peers, group_table_index(group, request->group_node));
}

void pause_request_end_own(struct group *group)
{
    struct pause_request *request = find(group, group->group_node);
    if (request)
        end(request);
}

bool pause_request_note_loss(struct group *group, uint32_t group_node)
{
    struct pause_request *request = find(group, group_node);
    if (request && !request->drained)
        end(TAKE(request));
    if (request && !evtimer_pending(request->timer, NULL)) {
        request->deadline = clock_now() + group->runtime->node_table->config->peer_timeout;
        await_return(request);
    }
    return request;
}

void pause_requests_save(const struct pause_requests *requests, Pb__SavedPause *saved)
{
    saved->exchange = requests->exchange;
    for (const struct pause_request *request = requests->list; request; request = request->next) {
        if (has_returned(request))
            continue;
        Pb__SavedPauseRequest *row = saved->pause_requests[saved->n_pause_requests++];
        row->group_node = request->group_node;
        row->drained = request->drained;
    }
}

int pause_requests_inherit(struct group *group, const Pb__SavedPause *saved)
{
    for (size_t i = 0; i < saved->n_pause_requests; i++) {
        struct pause_request *request = pause_request_get(group, saved->pause_requests[i]->group_node);
        if (!request)
            return -ENOMEM;
        request->drained = saved->pause_requests[i]->drained;
        group->pause_requests->exchange = saved->exchange;
    }
    return 0;
}
