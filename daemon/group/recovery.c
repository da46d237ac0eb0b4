/* Runs the resume protocol for this node's groups. */
#include "daemon/group/recovery.h"

#include <errno.h>

#include "daemon/algorithms/choice.h"
#include "daemon/engine/op/runner.h"
#include "daemon/group/failure.h"
#include "daemon/group/neighbours.h"
#include "daemon/group/save.h"
#include "daemon/util/log.h"
#include "daemon/util/timer.h"

/* Messages are also repeated as soon as a link comes up. This is for a node that was not ready for one. */
#define REPEAT_INTERVAL (250 * MILLISECOND)
/* The interval while ranks wait in a join, or idle groups for their turn. */
#define SHORT_INTERVAL (50 * MILLISECOND)
/* Only so many idle groups begin to resume in each interval, so that thousands delay no active one. */
#define IDLE_TURNS 64
/* Links that fail at shorter intervals than this, with no progress between, count as one outage. */
#define RELAPSE_TIME (5 * SECOND)

static void schedule_repeat(const struct groups *groups)
{
    timer_ensure(groups->repeat_timer, REPEAT_INTERVAL);
}

static void hasten_repeat(struct groups *groups)
{
    if (!groups->is_repeat_hastened)
        timer_set(groups->repeat_timer, SHORT_INTERVAL);
    groups->is_repeat_hastened = true;
}

static void repeat_formation_soon(struct group *group)
{
    group->recovery.repeats_formation = true;
    hasten_repeat(group->groups);
}

/* Returns false if the group must leave its message to a later repeat. */
static bool take_turn(struct group *group)
{
    struct groups *groups = group->groups;
    if (group->recovery.has_turn || !group->is_ready || group_is_active(group))
        return true;

    group->recovery.has_turn = groups->idle_turns++ < IDLE_TURNS;
    if (!group->recovery.has_turn)
        hasten_repeat(groups);
    return group->recovery.has_turn;
}

/* A node that this one waits for must be monitored. Otherwise its loss would leave the group stopped for
 * ever. */
static void send_message(void *context, uint32_t group_node, Pb__Resume *message)
{
    struct group *group = context;
    const uint32_t node = group_table_index(group, group_node);
    const struct neighbour *neighbour = group_neighbour(group, node);

    if (message->kind == PB__RESUME__KIND__REQUEST && !take_turn(group))
        return;
    if (!neighbour && group_node != group->group_node && message->kind != PB__RESUME__KIND__ENDED)
        neighbour = group_add_neighbour(group, group_node, true);
    message->generation = group->generation;
    message->loss = group->recovery.loss;
    message->is_established = group->runner->completed || (neighbour && !neighbour->met && neighbour->ready);
    peers_send(group->runtime->peers, node, NOTICE(RESUME, .resume = message));
    if (message->kind != PB__RESUME__KIND__ENDED)
        schedule_repeat(group->groups);
}

static void note_pause(struct group *group)
{
    group->recovery.paused = group->recovery.paused ?: clock_now();
}

static void stop_runner(void *context, uint32_t epoch)
{
    struct group *group = context;
    note_pause(group);
    engine_stop_group(group->engine, group->handle, epoch);
}

/* The runner has stopped, so it is not reading the addresses. If memory is short, the old one stays and
 * fails. */
static void apply_move(struct group *group, const Pb__Move *move)
{
    if (move->group_node >= group->formation->n_group_nodes || move->group_node == group->group_node ||
        !move->worker)
        return;

    Pb__GroupNode *group_node = group->record->formed->group_nodes[move->group_node];
    const bool has_restarted = group_node->incarnation != move->incarnation;
    if (!move->worker->n_rails || !group_node_set_daemon(group_node, move->incarnation, move->worker))
        return;

    /* The links to that node failed only because it restarted. If it crashed, it reports that itself. */
    if (has_restarted &&
        (group->recovery.cause == RESUME_CAUSE_LINK || group->recovery.cause == RESUME_CAUSE_PEER)) {
        group->recovery.cause = RESUME_CAUSE_PEER;
        group->recovery.peer = group_node->node;
    }
}

static void start_runner(void *context, const Pb__Resume *start)
{
    struct group *group = context;

    for (size_t i = 0; i < start->n_moves; i++)
        apply_move(group, start->moves[i]);
    engine_start_group(group->engine, group->handle, (struct position){start->call, start->fragment});
    resume_stats_add(&group->groups->resumes, clock_now() - group->recovery.paused, group->recovery.cause,
                     TAKE(group->recovery.peer));
    group->recovery.paused = 0;
    group->recovery.cause = RESUME_CAUSE_PEER;
    schedule_repeat(group->groups);
}

void recovery_prepare(struct group *group)
{
    const uint32_t nodes = (uint32_t)group->formation->n_group_nodes;

    group->resume = (struct resume){
        .owner = {group, send_message, stop_runner, start_runner},
        .self = group->group_node,
        .nodes = nodes,
        .radix = agreement_radix(group->formation->tuning, nodes),
        .next_epoch = (uint32_t)group->runtime->node_table->incarnation,
    };
}

/* A Failure from call 1 fails every unfinished call on all nodes, so none has anything left to redo. */
void recovery_review(struct group *group)
{
    if (group->failure.first_call == 1 || (!group->present && group->formation->n_group_nodes == 1))
        resume_end(&group->resume, false);
    if (group->resume.state != RESUME_ENDED || group->recovery.is_removing)
        return;

    if (group->present && !group->recovery.is_end_saved)
        group_save_end(group);
    group->recovery.is_end_saved = true;
    group->recovery.is_removing = !group->present;
    if (!group->present)
        engine_remove(group->engine, group->handle);
}

static void request(struct group *group, enum resume_cause cause)
{
    note_pause(group);
    group->recovery.cause = cause;
    resume_request(&group->resume);
}

void recovery_begin_after_restart(struct group *group)
{
    const Pb__GroupNode *own = group->formation->group_nodes[group->group_node];

    group->recovery.move = (Pb__Move){PB_BASE(move), group->group_node, own->incarnation, own->worker};
    group->resume.move = &group->recovery.move;
    /* A neighbour may have said that it is ready before this daemon had the group. */
    if (!group->is_ready)
        repeat_formation_soon(group);
    request(group, group->groups->resumes.follows_crash ? RESUME_CAUSE_CRASH : RESUME_CAUSE_RESTART);
}

/* Returns true if data links alone have kept failing for peer_timeout, and the group has got nowhere. */
static bool keeps_failing(struct group *group)
{
    const int64_t now = clock_now();
    const uint64_t call = group->runner->completed + 1, written = group->shm.shared->checkpoint.written;

    if (call != group->recovery.stuck_at.call || written != group->recovery.stuck_at.fragment ||
        now - group->recovery.last_failure > RELAPSE_TIME)
        group->recovery.first_failure = now;
    group->recovery.stuck_at = (struct position){call, written};
    group->recovery.last_failure = now;
    return now - group->recovery.first_failure > group->runtime->node_table->config->peer_timeout;
}

void recovery_take_route_failure(struct group *group, const struct route_failure *failure)
{
    if (group->resume.state != RESUME_RUNNING || failure->epoch != group->resume.epoch)
        return;
    group->recovery.peer = group->formation->group_nodes[failure->group_node]->node;
    if (failure->is_final || keeps_failing(group))
        failure_lose_route(group, failure->group_node, failure->rail, failure->why);
    else
        request(group, RESUME_CAUSE_LINK);
}

void recovery_take_stopped(struct group *group, uint32_t epoch, struct position position)
{
    resume_note_stopped(&group->resume, epoch, position);
}

void recovery_take_finished(struct group *group)
{
    resume_note_finished(&group->resume);
    recovery_review(group);
}

static bool has_finished(const struct group *group)
{
    return group->runner->completed + 1 >= group->failure.first_call;
}

/* A group that is not here and has no tombstone may be still forming. The sender then repeats its message. */
static void answer_for_absent_group(struct groups *groups, uint32_t node, const Pb__Resume *message)
{
    Pb__Resume ended = {PB_BASE(resume), .generation = message->generation, .kind = PB__RESUME__KIND__ENDED};
    const bool has_tombstone = tombstone_exists(groups, message->generation);
    if (message->kind == PB__RESUME__KIND__ENDED || !(has_tombstone || message->is_established))
        return;

    if (has_tombstone)
        tombstone_send(groups, node, message->generation);
    peers_send(groups->runtime->peers, node, NOTICE(RESUME, .resume = &ended));
}

static void fail_for_early_end(struct group *group, uint32_t sender, const Pb__Loss *loss)
{
    if (loss && loss->group_node < group->formation->n_group_nodes)
        failure_lose_group_node(group, loss->group_node, loss->why);
    else
        failure_lose_group_node(group, sender, "its daemon no longer has the group");
}

void recovery_take_message(struct groups *groups, uint32_t node, const Pb__Resume *message)
{
    struct group *group = group_by_generation(groups, message->generation);
    if (!group)
        return answer_for_absent_group(groups, node, message);

    const uint32_t group_node = group_node_index(group, node);
    if (group_node == GROUP_NODE_NONE)
        return;
    /* The sender may have missed the Failure. */
    if (group->resume.state == RESUME_ENDED && message->kind != PB__RESUME__KIND__ENDED)
        failure_send(groups, node, &group->failure);
    if (message->kind == PB__RESUME__KIND__ENDED && !has_finished(group))
        fail_for_early_end(group, group_node, message->loss);

    group->recovery.loss = message->loss;
    const int r = resume_take(&group->resume, group_node, message);
    group->recovery.loss = NULL;
    if (r < 0)
        failure_out_of_memory(group, false);
    recovery_review(group);
}

/* Sends the Formation again, and keeps doing so until the neighbour says that it has the group. */
static void repeat_formation(struct group *group, struct neighbour *neighbour)
{
    if (neighbour->ready)
        return;
    if (group->announced) {
        neighbour->was_passed = false;
        group_pass_formation(group, neighbour);
    }
    repeat_formation_soon(group);
}

static void update_neighbour(struct group *group, struct neighbour *neighbour)
{
    const uint32_t group_node = neighbour->group_node;

    neighbour->has_missed = !take_turn(group);
    if (neighbour->has_missed)
        return;
    repeat_formation(group, neighbour);
    if (group->announced && !group_is_healthy(group))
        failure_send(group->groups, neighbour->node, &group->failure);
    if (group->resume.state == RESUME_ENDED)
        return;
    send_message(group, group_node, &(Pb__Resume){PB_BASE(resume), .kind = PB__RESUME__KIND__CHECK});
    resume_repeat_to(&group->resume, group_node);
}

void recovery_find_node(struct groups *groups, uint32_t node)
{
    for (struct group *group = groups->by_generation; group; group = group->hh.next) {
        struct neighbour *neighbour = group_neighbour(group, node);
        if (!neighbour)
            continue;
        /* The control link failed too, so keeps_failing must not count this outage. */
        group->recovery.last_failure = 0;
        update_neighbour(group, neighbour);
    }
}

/* If this node has completed all calls and its ranks have left, it reports no failure. The other nodes may
 * have completed theirs too. */
static void lose_group_node(struct group *group, uint32_t group_node, const char *why)
{
    if (!has_finished(group) || !group->failure.orderly)
        failure_lose_group_node(group, group_node, why);
    group->recovery.loss = &(Pb__Loss){PB_BASE(loss), group_node, (char *)why};
    resume_end(&group->resume, group->failure.first_call > 1);
    group->recovery.loss = NULL;
    recovery_review(group);
}

void recovery_lose_node(struct groups *groups, uint32_t node, const char *why, int64_t until)
{
    for (struct group *group = groups->by_generation; group; group = group->hh.next) {
        const uint32_t group_node = group_node_index(group, node);
        if (group_node != GROUP_NODE_NONE && group->formed <= until)
            lose_group_node(group, group_node, why);
    }
}

static bool repeat(struct group *group)
{
    const bool repeats_formation = group->recovery.repeats_formation && group_is_healthy(group);

    group->recovery.has_turn = group->recovery.repeats_formation = false;
    for (uint32_t i = 0; i < group->neighbour_count; i++) {
        if (group->neighbours[i].has_missed)
            update_neighbour(group, &group->neighbours[i]);
        else if (repeats_formation)
            repeat_formation(group, &group->neighbours[i]);
    }
    return resume_repeat(&group->resume);
}

/* The interval starts after the work, so that many groups cannot keep the thread busy with this. */
static void on_repeat(UNUSED int fd, UNUSED short what, void *context)
{
    struct groups *groups = context;
    bool waits = false;

    groups->idle_turns = 0;
    groups->is_repeat_hastened = false;
    for (struct group *group = groups->by_generation; group; group = group->hh.next)
        waits |= repeat(group);

    if (groups->idle_turns <= IDLE_TURNS)
        resume_stats_log(&groups->resumes);
    if (waits || groups->is_repeat_hastened)
        timer_set(groups->repeat_timer, groups->is_repeat_hastened ? SHORT_INTERVAL : REPEAT_INTERVAL);
}

int recovery_start(struct groups *groups)
{
    groups->repeat_timer = evtimer_new(groups->runtime->base, on_repeat, groups);
    return groups->repeat_timer ? 0 : -ENOMEM;
}

void recovery_stop(struct groups *groups)
{
    event_destroy(TAKE(groups->repeat_timer));
}
