/* The initiator's side of the pause protocol. */
#include "daemon/group/pause_initiator.h"

#include "daemon/engine/op/agreement.h"
#include "daemon/group/failure.h"
#include "daemon/group/pause_participant.h"
#include "daemon/util/timer.h"

#define REPEAT_INTERVAL (100 * MILLISECOND)

struct pause {
    Pb__Pause question;
    uint64_t last_call, exchange; /* the highest in the answers */
    int64_t began; /* when this stage began */
    struct event *timer;
    uint32_t awaited;
    bool is_awaited[]; /* indexed by group_node */
};

static void pause_free(struct pause *pause)
{
    if (pause && pause->timer)
        event_free(pause->timer);
    free(pause);
}

/* Sends the request to each node that has not answered. Also sends any Failure, which a node may have
 * missed during its own restart. */
static void ask_awaited(const struct group *group)
{
    struct pause *pause = group->pause;

    for (uint32_t group_node = 0; group_node < group->formation->n_group_nodes; group_node++) {
        if (pause->is_awaited[group_node] && !group_is_healthy(group))
            failure_send(group->groups, group_table_index(group, group_node), &group->failure);
        if (pause->is_awaited[group_node])
            peers_send(group->runtime->peers, group_table_index(group, group_node),
                       NOTICE(PAUSE, .pause = &pause->question));
    }
    timer_set(pause->timer, REPEAT_INTERVAL);
}

static void finish_resuming(struct group *group)
{
    pause_free(TAKE(group->pause));
    pause_request_end_own(group);
}

/* This node resumes last, so that it does not connect to a node that still considers it lost. */
static void begin_stage(struct group *group, Pb__Pause__Stage stage)
{
    struct pause *pause = group->pause;
    const bool resuming = stage == PB__PAUSE__STAGE__RESUME;

    pause->question.stage = stage;
    pause->question.worker = resuming ? (Pb__Worker *)engine_worker_message(group->engine) : NULL;
    pause->began = clock_now();
    pause->awaited = 0;
    for (uint32_t group_node = 0; group_node < group->formation->n_group_nodes; group_node++)
        pause->awaited += pause->is_awaited[group_node] = !resuming || group_node != group->group_node;
    ask_awaited(group);
}

static void on_repeat(UNUSED int fd, UNUSED short what, void *context)
{
    struct group *group = context;
    const struct pause *pause = group->pause;
    const bool overdue = clock_now() - pause->began >= group->runtime->node_table->config->peer_timeout;
    if (!pause_is_resuming(group) || !overdue)
        return ask_awaited(group);

    uint32_t group_node = 0;
    while (!pause->is_awaited[group_node])
        group_node++;
    failure_lose_group_node(group, group_node, "it has not answered since this node's restart");
    finish_resuming(group);
}

static void start(struct group *group, Pb__Pause__Stage stage)
{
    struct pause *pause = calloc(1, sizeof(*pause) + group->formation->n_group_nodes * sizeof(bool));
    pause_free(TAKE(group->pause));
    if (!pause || !(pause->timer = evtimer_new(group->runtime->base, on_repeat, group))) {
        pause_free(pause);
        return failure_out_of_memory(group, false);
    }

    pb__pause__init(&pause->question);
    pause->question.generation = group->generation;
    pause->question.uid = group->formation->uid;
    pause->question.name = group->formation->name;
    pause->question.shrinks = group->formation->shrinks;
    pause->question.incarnation = group->runtime->node_table->incarnation;
    group->pause = pause;
    begin_stage(group, stage);
}

void pause_begin(struct group *group)
{
    start(group, PB__PAUSE__STAGE__HOLD);
}

void pause_resume(struct group *group)
{
    if (group->formation->n_group_nodes > 1)
        start(group, PB__PAUSE__STAGE__RESUME);
    else
        pause_request_end_own(group);
}

bool pause_has_drained(const struct group *group)
{
    return group->pause && group->pause->question.stage == PB__PAUSE__STAGE__DRAIN && !group->pause->awaited;
}

bool pause_is_settled(const struct group *group)
{
    return !group->pause || pause_has_drained(group) || group->failure.first_call == 1;
}

bool pause_is_resuming(const struct group *group)
{
    return group->pause && group->pause->question.stage == PB__PAUSE__STAGE__RESUME;
}

static void count_answer(struct group *group, uint32_t group_node, uint64_t last_call, uint64_t exchange)
{
    struct pause *pause = group->pause;
    if (!pause->is_awaited[group_node])
        return;

    pause->is_awaited[group_node] = false;
    pause->last_call = MAX(pause->last_call, last_call);
    pause->exchange = MAX(pause->exchange, exchange);
    if (--pause->awaited)
        return;

    if (pause->question.stage == PB__PAUSE__STAGE__HOLD) {
        pause->question.last_call = pause->last_call;
        pause->question.exchange = pause->exchange + EXCHANGES_SKIPPED;
        begin_stage(group, PB__PAUSE__STAGE__DRAIN);
    } else if (pause_is_resuming(group)) {
        finish_resuming(group);
    }
}

void pause_take_answer(struct groups *groups, uint32_t node, const Pb__Pause *answer)
{
    struct group *group = group_by_generation(groups, answer->generation);
    const struct pause *pause = group ? group->pause : NULL;
    const uint32_t group_node = pause ? group_node_index(group, node) : GROUP_NODE_NONE;
    if (group_node != GROUP_NODE_NONE && answer->stage == pause->question.stage &&
        answer->incarnation == pause->question.incarnation)
        count_answer(group, group_node, answer->last_call, answer->exchange);
}

void pause_skip_node(struct group *group, uint32_t group_node)
{
    if (group->pause)
        count_answer(group, group_node, group->failure.first_call - 1, 0);
}

void pause_abandon(struct group *group)
{
    if (group->pause && !group->groups->stopping)
        begin_stage(group, PB__PAUSE__STAGE__RESUME);
    pause_free(TAKE(group->pause));
}
