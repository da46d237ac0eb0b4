/* The resume protocol. */
#include "daemon/group/resume.h"

#include <errno.h>

#include "daemon/algorithms/patterns/knomial.h"
#include "proto/socket/channel.h"

#define LEADER 0
#define MESSAGE(kind_name, ...) \
    (&(Pb__Resume){PB_BASE(resume), .kind = PB__RESUME__KIND__##kind_name, __VA_ARGS__})

struct resume_round {
    uint32_t epoch, awaited;
    struct position start;
    Pb__Move **moves; /* by node while some are awaited, and then packed */
    size_t move_count;
    bool has_reported[];
};

static void round_free(struct resume_round *round, uint32_t nodes)
{
    for (uint32_t node = 0; round && round->moves && node < nodes; node++)
        message_free(round->moves[node]);
    if (round)
        free(round->moves);
    free(round);
}

void resume_cleanup(struct resume *resume)
{
    round_free(TAKE(resume->round), resume->nodes);
    free(TAKE(resume->finished_children));
}

static void send_to(const struct resume *resume, uint32_t node, Pb__Resume *message)
{
    resume->owner.send(resume->owner.context, node, message);
}

/* The leader's side */

static bool is_collecting(const struct resume *resume)
{
    return resume->round && resume->round->awaited;
}

static void send_stop(const struct resume *resume, uint32_t node)
{
    send_to(resume, node, MESSAGE(STOP, .epoch = resume->round->epoch));
}

static void send_start(const struct resume *resume, uint32_t node)
{
    const struct resume_round *round = resume->round;
    send_to(resume, node,
            MESSAGE(START, .epoch = round->epoch, .call = round->start.call,
                    .fragment = round->start.fragment, .moves = round->moves, .n_moves = round->move_count));
}

/* Epoch 0 is that of a group that has never resumed. */
static int begin_round(struct resume *resume)
{
    struct resume_round *round = calloc(1, sizeof(*round) + resume->nodes * sizeof(*round->has_reported));
    if (!round || !(round->moves = calloc(resume->nodes, sizeof(*round->moves)))) {
        round_free(round, resume->nodes);
        return -ENOMEM;
    }

    round_free(resume->round, resume->nodes);
    resume->round = round;
    resume->next_epoch += !resume->next_epoch;
    round->epoch = resume->next_epoch++;
    round->awaited = resume->nodes;
    round->start = (struct position){UINT64_MAX, 0};
    for (uint32_t node = 0; node < resume->nodes; node++)
        send_stop(resume, node);
    return 0;
}

/* A request that follows the node's report comes from its next daemon, or is about the new epoch. */
static int take_request(struct resume *resume, uint32_t node)
{
    return is_collecting(resume) && !resume->round->has_reported[node] ? 0 : begin_round(resume);
}

static void finish_round(const struct resume *resume)
{
    struct resume_round *round = resume->round;

    for (uint32_t node = 0; node < resume->nodes; node++) {
        Pb__Move *move = TAKE(round->moves[node]);
        if (move)
            round->moves[round->move_count++] = move;
    }
    for (uint32_t node = 0; node < resume->nodes; node++)
        send_start(resume, node);
}

static int take_report(struct resume *resume, uint32_t node, const Pb__Resume *report)
{
    struct resume_round *round = resume->round;
    if (!round || report->epoch != round->epoch)
        return 0;
    if (!round->awaited)
        send_start(resume, node);
    if (round->has_reported[node])
        return 0;

    if (report->n_moves && !(round->moves[node] = message_copy(&report->moves[0]->base)))
        return -ENOMEM;
    if (report->n_moves)
        round->moves[node]->group_node = node;
    round->has_reported[node] = true;
    round->start = position_min(round->start, (struct position){report->call, report->fragment});
    if (--round->awaited == 0)
        finish_round(resume);
    return 0;
}

/* Every node's side */

/* Returns true if the node waits for the leader. */
static bool tell_leader(const struct resume *resume)
{
    if (resume->state == RESUME_REQUESTING)
        send_to(resume, LEADER, MESSAGE(REQUEST, .epoch = resume->epoch));
    else if (resume->state == RESUME_REPORTED)
        send_to(resume, LEADER,
                MESSAGE(REPORT, .epoch = resume->epoch, .call = resume->position.call,
                        .fragment = resume->position.fragment, .moves = (Pb__Move **)&resume->move,
                        .n_moves = resume->move != NULL));
    return resume->state == RESUME_REQUESTING || resume->state == RESUME_REPORTED;
}

bool resume_is_under_way(const struct resume *resume)
{
    return resume->state != RESUME_ENDED && (resume->state != RESUME_RUNNING || is_collecting(resume));
}

void resume_request(struct resume *resume)
{
    if (resume->state != RESUME_RUNNING)
        return;
    resume->state = RESUME_REQUESTING;
    tell_leader(resume);
}

static void take_stop(struct resume *resume, uint32_t epoch)
{
    if (epoch == resume->epoch)
        return (void)tell_leader(resume);
    resume->epoch = epoch;
    resume->state = RESUME_STOPPING;
    resume->owner.stop(resume->owner.context, epoch);
}

void resume_note_stopped(struct resume *resume, uint32_t epoch, struct position position)
{
    if (resume->state != RESUME_STOPPING || epoch != resume->epoch)
        return;
    resume->state = RESUME_REPORTED;
    resume->position = position;
    tell_leader(resume);
}

static bool has_own_address(const struct resume *resume, const Pb__Resume *start)
{
    for (size_t i = 0; resume->move && i < start->n_moves; i++)
        if (start->moves[i]->group_node == resume->self)
            return start->moves[i]->incarnation == resume->move->incarnation;
    return !resume->move;
}

static void take_start(struct resume *resume, const Pb__Resume *start)
{
    if (resume->state != RESUME_REPORTED || start->epoch != resume->epoch)
        return;
    resume->state = RESUME_RUNNING;
    if (has_own_address(resume, start))
        resume->owner.start(resume->owner.context, start);
    else
        resume_request(resume);
}

/* Ending */

static uint32_t parent_of(const struct resume *resume, uint32_t node)
{
    return knomial_parent(resume->nodes, resume->radix, node);
}

static uint32_t list_children(const struct resume *resume, uint32_t children[NEIGHBOURS_MAX])
{
    const struct knomial knomial = knomial_of(resume->nodes, resume->radix, resume->self);
    const uint32_t neighbours = knomial_neighbours(&knomial, children);
    uint32_t count = 0;

    for (uint32_t i = 0; i < neighbours; i++)
        if (parent_of(resume, children[i]) == resume->self)
            children[count++] = children[i];
    return count;
}

static void end(struct resume *resume, bool tells_others, uint32_t except)
{
    uint32_t nodes[NEIGHBOURS_MAX + 1];
    uint32_t count = tells_others && resume->state != RESUME_ENDED ? list_children(resume, nodes) : 0;

    if (tells_others && resume->state != RESUME_ENDED && resume->self != LEADER)
        nodes[count++] = parent_of(resume, resume->self);
    resume->state = RESUME_ENDED;
    resume_cleanup(resume);
    for (uint32_t i = 0; i < count; i++)
        if (nodes[i] != except)
            send_to(resume, nodes[i], MESSAGE(ENDED, .epoch = resume->epoch));
}

void resume_end(struct resume *resume, bool tells_others)
{
    end(resume, tells_others, NODE_NONE);
}

/* Returns true if the node waits for its parent. */
static bool tell_parent(struct resume *resume)
{
    uint32_t children[NEIGHBOURS_MAX];
    if (resume->state == RESUME_ENDED || !resume->has_finished ||
        resume->finished_count < list_children(resume, children))
        return false;

    if (resume->self == LEADER)
        resume_end(resume, true);
    else
        send_to(resume, parent_of(resume, resume->self), MESSAGE(FINISHED, .epoch = resume->epoch));
    return resume->self != LEADER;
}

void resume_note_finished(struct resume *resume)
{
    resume->has_finished = true;
    tell_parent(resume);
}

static int take_finished(struct resume *resume, uint32_t node)
{
    for (uint32_t i = 0; i < resume->finished_count; i++)
        if (resume->finished_children[i] == node)
            return 0;
    if (parent_of(resume, node) != resume->self)
        return 0;

    uint32_t *grown = reallocarray(resume->finished_children, resume->finished_count + 1, sizeof(*grown));
    if (!grown)
        return -ENOMEM;
    resume->finished_children = grown;
    grown[resume->finished_count++] = node;
    tell_parent(resume);
    return 0;
}

int resume_take(struct resume *resume, uint32_t node, const Pb__Resume *message)
{
    if (message->kind == PB__RESUME__KIND__ENDED)
        end(resume, true, node);
    else if (resume->state == RESUME_ENDED)
        send_to(resume, node, MESSAGE(ENDED, .epoch = resume->epoch));
    else if (message->kind == PB__RESUME__KIND__FINISHED)
        return take_finished(resume, node);
    else if (message->kind == PB__RESUME__KIND__REQUEST && resume->self == LEADER)
        return take_request(resume, node);
    else if (message->kind == PB__RESUME__KIND__REPORT && resume->self == LEADER)
        return take_report(resume, node, message);
    else if (message->kind == PB__RESUME__KIND__STOP && node == LEADER)
        take_stop(resume, message->epoch);
    else if (message->kind == PB__RESUME__KIND__START && node == LEADER)
        take_start(resume, message);
    return 0;
}

void resume_repeat_to(struct resume *resume, uint32_t node)
{
    if (node == LEADER)
        tell_leader(resume);
    if (is_collecting(resume) && !resume->round->has_reported[node])
        send_stop(resume, node);
    if (resume->self != LEADER && node == parent_of(resume, resume->self))
        tell_parent(resume);
}

bool resume_repeat(struct resume *resume)
{
    bool waits = tell_leader(resume);

    for (uint32_t node = 1; is_collecting(resume) && node < resume->nodes; node++) {
        if (!resume->round->has_reported[node]) {
            send_stop(resume, node);
            waits = true;
        }
    }
    return tell_parent(resume) || waits;
}
