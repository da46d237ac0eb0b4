/* From a Formation to a running group. */
#include "daemon/join/formation.h"

#include <errno.h>

#include "daemon/algorithms/choice.h"
#include "daemon/group/failure.h"
#include "daemon/group/meeting.h"
#include "daemon/group/outfit.h"
#include "daemon/group/record.h"
#include "daemon/group/wording.h"
#include "daemon/join/home.h"
#include "daemon/join/lobby.h"
#include "daemon/join/shrink.h"
#include "daemon/util/log.h"
#include "daemon/util/timer.h"

/* A group that forms at the last moment still gets this long for its nodes to hear of one another. */
#define READY_PATIENCE (3 * SECOND)

/* This daemon's party, if the formation is sound and has one. */
static uint32_t own_party(const struct roll *roll, const Pb__Formation *formation)
{
    uint32_t own = PARTY_NONE;
    size_t ranks = 0;

    for (uint32_t i = 0; i < formation->n_parties; i++) {
        const Pb__Party *party = formation->parties[i];
        if (!party->n_ranks || party->n_pids != party->n_ranks || party->n_tickets != party->n_ranks ||
            !party->worker || (formation->n_parties > 1 && !party->worker->n_rails))
            return PARTY_NONE;
        ranks += party->n_ranks;
        if (party->incarnation == roll->incarnation && strcmp(party->node, roll->self.name) == 0 &&
            party->worker->index < roll->config->workers)
            own = i;
    }
    return ranks == formation->size && ranks <= GROUP_SIZE_MAX && tuning_is_valid(formation->tuning)
               ? own
               : PARTY_NONE;
}

/* Every rank of a drill brings the same tuning, so the nodes still choose alike. */
static void adopt_tuning(struct group *group, struct client *client)
{
    if (!client->tuning)
        return;
    message_free(group->record->formed->tuning);
    group->record->formed->tuning = TAKE(client->tuning);
}

/* Returns the earliest of their deadlines. */
static int64_t claim_joiners(const struct joins *joins, struct group *group)
{
    const struct group_name name =
        group_name_of(group->formation->uid, group->formation->name, group->formation->shrinks);
    const Pb__Party *party = group->formation->parties[group->party];
    int64_t deadline = NEVER;

    for (uint32_t i = 0; i < group->member_count; i++) {
        struct joiner *joiner = joiner_find(joins, &name, party->tickets[i]);
        if (joiner) {
            member_attach(&group->members[i], joiner->client, joiner->request_id);
            adopt_tuning(group, joiner->client);
            deadline = MIN(deadline, joiner->deadline);
            joiner_free(joiner);
        }
    }
    return deadline;
}

static void on_deadline(UNUSED int fd, UNUSED short what, void *context)
{
    struct group *group = context;
    for (uint32_t i = 0; i < group->neighbour_count; i++)
        if (!group->neighbours[i].ready)
            failure_await_no_longer(group, group->neighbours[i].node);
}

static int set_deadline(struct group *group, int64_t deadline)
{
    const int64_t now = clock_now(), left = MAX(deadline, now) + READY_PATIENCE - now;
    group->deadline = evtimer_new(group->runtime->base, on_deadline, group);
    return group->deadline && timer_set(group->deadline, left) == 0 ? 0 : -ENOMEM;
}

/* Returns false, with the cause, if this node can take no part in the group. */
static bool set_up(const struct joins *joins, struct group *group, Pb__Breakage *breakage,
                   char cause[CAUSE_BYTES])
{
    const char *node = group->runtime->roll->self.name;
    char text[CAUSE_BYTES];

    const int64_t deadline = claim_joiners(joins, group);
    if (!group->present) {
        member_describe(&group->members[0], text);
        snprintf(cause, CAUSE_BYTES, "%s has died or left", text);
        return false;
    }

    const bool lending = group->runtime->roll->config->lending;
    const char *limit = outfit_pay(group, text), *wrong = limit ? limit : outfit_equip(group, lending, text);
    if (!wrong && set_deadline(group, deadline) < 0)
        wrong = strerror(ENOMEM);
    if (wrong) {
        breakage->status = limit ? PB__STATUS__LIMIT : PB__STATUS__SYSTEM;
        snprintf(cause, CAUSE_BYTES, CANNOT_SET_UP, node, wrong);
        group_log(group, LOG_WARNING, cause);
        for (const struct member *member = group->members; member < group->members + group->member_count;
             member++)
            if (member->client)
                client_refuse(member->client, member->request_id, breakage->status,
                              "rank %u cannot join group \"%s\": %s", member->rank, group->formation->name,
                              cause);
    }
    return !wrong;
}

static void start(struct group *group)
{
    log_group(LOG_DEBUG, group->formation->name, group->formation->uid,
              "group \"%s\" has formed, with %u ranks on %zu nodes", group->formation->name,
              group->formation->size, group->formation->n_parties);
    record_begin(group);
    engine_add(group->engine, group->handle, group->runner);
    for (uint32_t i = 0; i < group->member_count; i++)
        if (!group->members[i].client)
            failure_blame(&group->members[i], PB__STATUS__RANK_LOST, "died or gave up during the join");
}

static void refuse_party(const struct runtime *runtime, const Pb__Formation *formation, uint32_t index,
                         const Pb__Breakage *breakage)
{
    const struct group_name name = group_name_of(formation->uid, formation->name, 0);
    const Pb__Party *party = formation->parties[index];
    const uint32_t node = roll_find(runtime->roll, party->node);

    for (size_t i = 0; i < party->n_ranks && node != ROLL_UNKNOWN; i++)
        refusal_send(runtime->peers, node, &name, party->tickets[i], breakage->status, breakage->cause);
}

/* The Formation stops here, so the ranks that only this node would have passed it to are refused: all, if
 * it came from the home. Those that have had it from elsewhere no longer wait in a lobby. */
static void refuse_downstream(const struct group *group, bool from_home, const Pb__Breakage *breakage)
{
    const Pb__Formation *formation = group->formation;
    uint32_t neighbours[NEIGHBOURS_MAX];
    const uint32_t count = from_home ? (uint32_t)formation->n_parties : outfit_neighbours(group, neighbours);

    for (uint32_t i = 0; i < count; i++)
        refuse_party(group->runtime, formation, from_home ? i : neighbours[i], breakage);
}

/* Survivors need the group even so, to shrink it again. */
static void pass_on_broken(const struct group *group, const Pb__Breakage *breakage)
{
    uint32_t neighbours[NEIGHBOURS_MAX];
    const uint32_t count = outfit_neighbours(group, neighbours);
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t node = group_node_of(group, neighbours[i]);
        if (node == ROLL_UNKNOWN)
            continue;
        peers_send(group->runtime->peers, node, NOTICE(PASSED, .passed = (Pb__Formation *)group->formation));
        failure_tell(group->groups, node, breakage);
    }
}

/* Only once, since the Formation may come back. */
static void stay_out(const struct group *group, bool from_home, const Pb__Breakage *breakage)
{
    if (meeting_remembers(group->groups, group->generation))
        return;
    if (group->formation->n_parties > 1)
        meeting_remember(group->groups, breakage);
    if (group->formation->shrinks)
        pass_on_broken(group, breakage);
    else
        refuse_downstream(group, from_home, breakage);
}

/* When a join moves to another home, both homes may form the group. Its first node takes the Formation that
 * comes first. The other must be dropped in silence, since a refusal could overtake the first on its way to
 * the rest. */
static bool is_formed_already(const struct joins *joins, const Pb__Formation *formation, uint32_t party)
{
    const struct group_name name = group_name_of(formation->uid, formation->name, formation->shrinks);
    const uint64_t ticket = formation->parties[party]->tickets[0];

    if (formation->shrinks || joiner_find(joins, &name, ticket))
        return false;
    for (const struct group *group = joins->groups->by_generation; group; group = group->hh.next)
        if (group->formation->parties[group->party]->tickets[0] == ticket)
            return true;
    return false;
}

/* Whoever waits for this node must hear if it will not come. */
static struct group *establish(struct joins *joins, uint32_t neighbour, Pb__Notice **notice)
{
    const uint32_t party = own_party(joins->runtime->roll, (*notice)->formed);
    if (neighbour == ROLL_UNKNOWN && party != PARTY_NONE &&
        is_formed_already(joins, (*notice)->formed, party))
        return NULL;

    char cause[CAUSE_BYTES];
    Pb__Breakage breakage = PB__BREAKAGE__INIT;
    breakage.generation = (*notice)->formed->generation;
    breakage.status = PB__STATUS__RANK_LOST;
    breakage.cause = cause;

    struct group *group = NULL;
    if (party == PARTY_NONE || group_new(joins->groups, notice, party, 0, &group) < 0) {
        snprintf(cause, sizeof(cause), "the daemon on %s has lost its ranks' joins",
                 joins->runtime->roll->self.name);
    } else if (set_up(joins, group, &breakage, cause)) {
        start(group);
        return group;
    } else {
        stay_out(group, neighbour == ROLL_UNKNOWN, &breakage);
        group_free(group);
    }

    if (neighbour != ROLL_UNKNOWN)
        failure_tell(joins->groups, neighbour, &breakage);
    return NULL;
}

static void say_ready(const struct group *group, uint32_t node, bool answers)
{
    Pb__Ready ready = PB__READY__INIT;
    ready.generation = group->generation;
    ready.answers = answers;
    peers_send(group->runtime->peers, node, NOTICE(READY, .ready = &ready));
}

/* What this node said at its own start may have come too early for the neighbour. */
static void note_ready(struct group *group, uint32_t node, bool wants_answer)
{
    struct neighbour *neighbour = group_neighbour(group, node);
    if (!neighbour)
        return;

    if (wants_answer && group->announced && !neighbour->was_passed)
        say_ready(group, node, true);
    neighbour->ready = true;
    group_admit(group);
}

void formation_take(struct joins *joins, uint32_t from, Pb__Notice **notice)
{
    const uint32_t neighbour = (*notice)->kind_case == PB__NOTICE__KIND_PASSED ? from : ROLL_UNKNOWN;
    struct group *group = group_by_generation(joins->groups, (*notice)->formed->generation);
    shrink_note_successor(joins, (*notice)->formed);
    if (!group && (group = establish(joins, neighbour, notice)))
        group->from_home = neighbour == ROLL_UNKNOWN;
    if (group)
        note_ready(group, neighbour, true);
}

void formation_take_ready(struct joins *joins, uint32_t from, const Pb__Ready *ready)
{
    struct group *group = group_by_generation(joins->groups, ready->generation);
    if (group)
        note_ready(group, from, !ready->answers);
}

static void greet_neighbours(const struct group *group)
{
    const uint32_t nodes = (uint32_t)group->formation->n_parties;
    const uint32_t radix = agreement_radix(group->formation->tuning, nodes);

    for (uint32_t i = 0; i < group->neighbour_count; i++) {
        struct neighbour *neighbour = &group->neighbours[i];
        if (group->from_home || knomial_parent(nodes, radix, neighbour->party) == group->party)
            group_pass_formation(group, neighbour);
        if (!neighbour->was_passed)
            say_ready(group, neighbour->node, false);
    }
}

void formation_announce(struct group *group)
{
    if (!group->announced)
        greet_neighbours(group);

    group->announced = true;
    if (!group_is_whole(group))
        failure_spread(group);
    group_admit(group);
}
