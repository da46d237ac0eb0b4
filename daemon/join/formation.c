/* Turns a Formation into a running group. */
#include "daemon/join/formation.h"

#include <errno.h>

#include "daemon/algorithms/choice.h"
#include "daemon/group/channel.h"
#include "daemon/group/failure.h"
#include "daemon/group/format.h"
#include "daemon/group/neighbours.h"
#include "daemon/group/recovery.h"
#include "daemon/group/save.h"
#include "daemon/group/setup.h"
#include "daemon/join/adoption.h"
#include "daemon/join/coordinator.h"
#include "daemon/join/local_join.h"
#include "daemon/join/shrink.h"
#include "daemon/util/log.h"
#include "daemon/util/timer.h"

/* Time past the join's deadline for neighbours to become ready, in case the group forms at the last
 * moment. */
#define READY_GRACE_TIME (3 * SECOND)

/* Returns this daemon's index in the Formation, or GROUP_NODE_NONE if the Formation is invalid or does not
 * include it. */
static uint32_t own_group_node(const struct node_table *node_table, const Pb__Formation *formation)
{
    uint32_t own = GROUP_NODE_NONE;
    size_t ranks = 0;

    for (uint32_t i = 0; i < formation->n_group_nodes; i++) {
        const Pb__GroupNode *group_node = formation->group_nodes[i];
        if (!group_node->n_ranks || group_node->n_pids != group_node->n_ranks ||
            group_node->n_tickets != group_node->n_ranks || !group_node->worker ||
            (formation->n_group_nodes > 1 && !group_node->worker->n_rails))
            return GROUP_NODE_NONE;
        ranks += group_node->n_ranks;
        if (group_node->incarnation == node_table->incarnation &&
            strcmp(group_node->node, node_table->self.name) == 0 &&
            group_node->worker->index < node_table->config->workers)
            own = i;
    }
    return ranks == formation->size && ranks <= GROUP_SIZE_MAX && tuning_is_valid(formation->tuning)
               ? own
               : GROUP_NODE_NONE;
}

/* Every rank of a tuning trial brings the same tuning, so all nodes still choose the same algorithms. */
static void adopt_tuning(struct group *group, struct client *client)
{
    if (!client->tuning)
        return;
    message_free(group->record->formed->tuning);
    group->record->formed->tuning = TAKE(client->tuning);
}

/* Turns the waiting ranks into members. Returns the earliest of their deadlines. */
static int64_t claim_joining_ranks(const struct joins *joins, struct group *group)
{
    const struct group_name name =
        group_name_of(group->formation->uid, group->formation->name, group->formation->shrinks);
    const Pb__GroupNode *group_node = group->formation->group_nodes[group->group_node];
    int64_t deadline = NEVER;

    for (uint32_t i = 0; i < group->member_count; i++) {
        struct joining_rank *rank = joining_rank_find(joins, &name, group_node->tickets[i]);
        if (rank) {
            member_attach(&group->members[i], rank->client, rank->request_id);
            adopt_tuning(group, rank->client);
            deadline = MIN(deadline, rank->deadline);
            joining_rank_free(rank);
        }
    }
    return deadline;
}

static void on_deadline(UNUSED int fd, UNUSED short what, void *context)
{
    struct group *group = context;
    for (uint32_t i = 0; i < group->neighbour_count; i++)
        if (!group->neighbours[i].ready)
            failure_join_timed_out(group, group->neighbours[i].node);
}

static int set_deadline(struct group *group, int64_t deadline)
{
    const int64_t now = clock_now(), left = MAX(deadline, now) + READY_GRACE_TIME - now;
    group->deadline = evtimer_new(group->runtime->base, on_deadline, group);
    return group->deadline && timer_set(group->deadline, left) == 0 ? 0 : -ENOMEM;
}

static void refuse_members(const struct group *group, Pb__Status status, const char *cause)
{
    for (const struct member *member = group->members; member < group->members + group->member_count;
         member++) {
        if (member->client && group->formation->channel) {
            client_refuse(member->client, member->request_id, status, "%s", cause);
        } else if (member->client) {
            account_count_join_failure(member->client->account, status);
            client_refuse(member->client, member->request_id, status, "rank %u cannot join group \"%s\": %s",
                          member->rank, group->formation->name, cause);
        }
    }
}

/* Returns false, with the cause, if this node can take no part in the group. */
static bool set_up(const struct joins *joins, struct group *group, Pb__Failure *failure,
                   char cause[CAUSE_BYTES])
{
    const char *node = group->runtime->node_table->self.name;
    char text[CAUSE_BYTES];

    const int64_t deadline = claim_joining_ranks(joins, group);
    if (!group->present) {
        snprintf(cause, CAUSE_BYTES, "%s has died or left", member_name(&group->members[0]).text);
        return false;
    }

    const bool lending = group->runtime->node_table->config->lending;
    const char *limit = group_charge(group, text),
               *error = limit ? limit : group_prepare(group, lending, text);
    if (!error && set_deadline(group, deadline) < 0)
        error = strerror(ENOMEM);
    if (error) {
        failure->status = limit ? PB__STATUS__LIMIT : PB__STATUS__SYSTEM;
        snprintf(cause, CAUSE_BYTES, CANNOT_SET_UP, node, error);
        group_log(group, LOG_WARNING, cause);
        refuse_members(group, failure->status, cause);
    }
    return !error;
}

static void start(struct group *group)
{
    log_group(LOG_DEBUG, group->formation->name, group->formation->uid,
              "group \"%s\" has formed, with %u ranks on %zu nodes", group->formation->name,
              group->formation->size, group->formation->n_group_nodes);
    group_save(group);
    engine_add(group->engine, group->handle, group->runner);
    for (uint32_t i = 0; i < group->member_count; i++)
        if (!group->members[i].client)
            failure_blame(&group->members[i], PB__STATUS__RANK_LOST, "died or gave up during the join");
    if (group->formation->channel)
        channel_start(group);
}

static void refuse_group_node(const struct runtime *runtime, const Pb__Formation *formation, uint32_t index,
                              const Pb__Failure *failure)
{
    const struct group_name name = group_name_of(formation->uid, formation->name, 0);
    const Pb__GroupNode *group_node = formation->group_nodes[index];
    const uint32_t node = node_table_find(runtime->node_table, group_node->node);

    if (node != NODE_UNKNOWN)
        refusal_send(runtime->peers, node, &name, group_node->tickets, group_node->n_tickets, failure->status,
                     failure->cause);
}

/* This node will not forward the Formation, so it refuses the ranks on its neighbours, or on all nodes if
 * the Formation came from the coordinator. Ranks that got the Formation by another path are no longer
 * waiting, and are not affected. */
static void refuse_downstream(const struct group *group, bool from_coordinator, const Pb__Failure *failure)
{
    const Pb__Formation *formation = group->formation;
    uint32_t neighbours[NEIGHBOURS_MAX];
    const uint32_t count =
        from_coordinator ? (uint32_t)formation->n_group_nodes : group_agreement_peers(group, neighbours);

    for (uint32_t i = 0; i < count; i++)
        refuse_group_node(group->runtime, formation, from_coordinator ? i : neighbours[i], failure);
}

/* Forwards a shrink's Formation together with its Failure. The survivors need the failed group in order to
 * shrink again. */
static void pass_on_failed(const struct group *group, const Pb__Failure *failure)
{
    uint32_t neighbours[NEIGHBOURS_MAX];
    const uint32_t count = group_agreement_peers(group, neighbours);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t node = group_table_index(group, neighbours[i]);
        if (node == NODE_UNKNOWN)
            continue;
        peers_send(group->runtime->peers, node, NOTICE(PASSED, .passed = (Pb__Formation *)group->formation));
        failure_send(group->groups, node, failure);
    }
}

/* Tells the other nodes that this one cannot set the group up. Does so only once, because the Formation
 * may arrive again. */
static void decline_group(const struct group *group, bool from_coordinator, const Pb__Failure *failure)
{
    if (tombstone_exists(group->groups, group->generation))
        return;
    if (group->formation->n_group_nodes > 1)
        tombstone_add(group->groups, failure);
    if (group->formation->shrinks)
        pass_on_failed(group, failure);
    else
        refuse_downstream(group, from_coordinator, failure);
}

/* When a join moves to another coordinator, both may form the group. The group's first node uses the
 * Formation that arrives first. It drops the other silently, because a refusal could overtake the first
 * Formation on its way to the other nodes. */
static bool is_formed_already(const struct joins *joins, const Pb__Formation *formation, uint32_t group_node)
{
    const struct group_name name = group_name_of(formation->uid, formation->name, formation->shrinks);
    const uint64_t ticket = formation->group_nodes[group_node]->tickets[0];

    if (formation->shrinks || joining_rank_find(joins, &name, ticket))
        return false;
    for (const struct group *group = joins->groups->by_generation; group; group = group->hh.next)
        if (group->formation->group_nodes[group->group_node]->tickets[0] == ticket)
            return true;
    return false;
}

/* Creates and starts the group, or returns NULL. `neighbour` is the sender, or NODE_UNKNOWN for the
 * coordinator. On failure, tells the nodes that would wait for this one. */
static struct group *establish(struct joins *joins, uint32_t neighbour, Pb__Notice **notice)
{
    const uint32_t group_node = own_group_node(joins->runtime->node_table, (*notice)->formed);
    if (neighbour == NODE_UNKNOWN && group_node != GROUP_NODE_NONE &&
        is_formed_already(joins, (*notice)->formed, group_node))
        return NULL;

    char cause[CAUSE_BYTES];
    Pb__Failure failure = PB__FAILURE__INIT;
    failure.generation = (*notice)->formed->generation;
    failure.status = PB__STATUS__RANK_LOST;
    failure.cause = cause;

    struct group *group = NULL;
    if (group_node == GROUP_NODE_NONE || group_new(joins->groups, notice, group_node, 0, &group) < 0) {
        snprintf(cause, sizeof(cause), "the daemon on %s has lost its ranks' joins",
                 joins->runtime->node_table->self.name);
    } else if (set_up(joins, group, &failure, cause)) {
        start(group);
        return group;
    } else {
        decline_group(group, neighbour == NODE_UNKNOWN, &failure);
        group_free(group);
    }

    if (neighbour != NODE_UNKNOWN)
        failure_send(joins->groups, neighbour, &failure);
    return NULL;
}

static void send_ready(const struct group *group, uint32_t node, bool answers)
{
    Pb__Ready ready = {PB_BASE(ready), .generation = group->generation, .answers = answers};
    peers_send(group->runtime->peers, node, NOTICE(READY, .ready = &ready));
}

/* Answers with Ready, because this node's first one may have arrived before the neighbour had the group. A
 * neighbour that repeats the Formation may have lost this node's. */
static void note_ready(struct group *group, uint32_t node, bool wants_answer, bool is_repeated)
{
    struct neighbour *neighbour = group_neighbour(group, node);
    if (!neighbour)
        return;

    if (wants_answer && group->announced && (!neighbour->was_passed || is_repeated))
        send_ready(group, node, true);
    neighbour->ready = true;
    group_answer_joins(group);
}

void formation_take(struct joins *joins, uint32_t from, Pb__Notice **notice)
{
    const uint32_t neighbour = (*notice)->kind_case == PB__NOTICE__KIND_PASSED ? from : NODE_UNKNOWN;
    struct group *group = group_by_generation(joins->groups, (*notice)->formed->generation);
    const bool had_group = group;
    shrink_note_successor(joins, (*notice)->formed);
    const enum adoption adoption =
        group ? ADOPTION_NEEDLESS : formation_adopt(joins, (*notice)->formed, neighbour);
    if (!group && adoption != ADOPTION_DEFERRED && (group = establish(joins, neighbour, notice)))
        group->from_coordinator = neighbour == NODE_UNKNOWN;
    if (group && adoption == ADOPTION_DONE)
        recovery_begin_after_restart(group);
    if (group)
        note_ready(group, neighbour, true, had_group);
}

void formation_take_ready(struct joins *joins, uint32_t from, const Pb__Ready *ready)
{
    struct group *group = group_by_generation(joins->groups, ready->generation);
    if (group)
        note_ready(group, from, !ready->answers, false);
}

static void notify_neighbours(const struct group *group)
{
    const uint32_t nodes = (uint32_t)group->formation->n_group_nodes;
    const uint32_t radix = agreement_radix(group->formation->tuning, nodes);

    for (uint32_t i = 0; i < group->neighbour_count; i++) {
        struct neighbour *neighbour = &group->neighbours[i];
        if (group->from_coordinator ||
            knomial_parent(nodes, radix, neighbour->group_node) == group->group_node)
            group_pass_formation(group, neighbour);
        if (!neighbour->was_passed)
            send_ready(group, neighbour->node, false);
    }
}

void formation_announce(struct group *group)
{
    if (!group->announced)
        notify_neighbours(group);

    group->announced = true;
    if (!group_is_healthy(group))
        failure_spread(group);
    group_answer_joins(group);
}
