/* What a group needs on this node before it can run. */
#include "daemon/group/outfit.h"

#include <errno.h>
#include <sched.h>

#include "daemon/algorithms/choice.h"
#include "daemon/engine/op/runner.h"
#include "daemon/resource/ulimits.h"
#include "daemon/util/descriptors.h"
#include "proto/base/limit.h"

_Static_assert(NODE_NAME_BYTES == HOST_NAME_BYTES, "the board holds whole node names");

uint32_t outfit_neighbours(const struct group *group, uint32_t parties[NEIGHBOURS_MAX])
{
    const uint32_t nodes = (uint32_t)group->formation->n_parties;
    const struct knomial knomial =
        knomial_of(nodes, agreement_radix(group->formation->tuning, nodes), group->party);
    return knomial_neighbours(&knomial, parties);
}

/* Returns NULL, or what is wrong. Any party may become a neighbour later. */
static const char *find_neighbours(struct group *group, char text[CAUSE_BYTES])
{
    const Pb__Formation *formation = group->formation;
    const struct roll *roll = group->runtime->roll;
    uint32_t parties[NEIGHBOURS_MAX];
    const uint32_t count = outfit_neighbours(group, parties);

    for (size_t i = 0; i < formation->n_parties; i++) {
        if (!roll_lists(roll, group_node_of(group, (uint32_t)i))) {
            snprintf(text, CAUSE_BYTES, "its colld.conf does not list node %s", formation->parties[i]->node);
            return text;
        }
    }

    for (uint32_t i = 0; i < count; i++)
        if (!group_add_neighbour(group, parties[i], false))
            return strerror(ENOMEM);
    return NULL;
}

/* A member in a pid namespace that the daemon cannot see has pid 0, which gives the daemon's own CPUs. */
static uint32_t count_cpus(const struct group *group)
{
    cpu_set_t all, own;
    CPU_ZERO(&all);
    for (uint32_t i = 0; i < group->member_count; i++)
        if (sched_getaffinity((pid_t)group->members[i].pid, sizeof(own), &own) == 0)
            CPU_OR(&all, &all, &own);
    return (uint32_t)MAX(CPU_COUNT(&all), 1);
}

static int make_board(struct group *group, bool lending)
{
    const Pb__Formation *formation = group->formation;
    CLEANUP(free) struct member_facts *members = calloc(group->member_count, sizeof(*members));
    CLEANUP(free) const char **nodes = calloc(formation->n_parties, sizeof(*nodes));
    if (!members || !nodes)
        return -ENOMEM;
    for (uint32_t i = 0; i < group->member_count; i++)
        members[i] = (struct member_facts){group->members[i].rank, group->members[i].pid};
    for (size_t i = 0; i < formation->n_parties; i++)
        nodes[i] = formation->parties[i]->node;

    struct board_facts facts = {
        .size = formation->size,
        .members = group->member_count,
        .nodes = (uint32_t)formation->n_parties,
        .node = group->party,
        .cpus = count_cpus(group),
        .lending = lending,
        .avg_before = formation->tuning->avg_before,
        .calls_in_flight = group->account->calls_in_flight,
        .generation = formation->generation,
        .peer_timeout = group->runtime->roll->config->peer_timeout,
    };
    snprintf(facts.name, sizeof(facts.name), "%s", formation->name);
    if (group->board_fd >= 0)
        return board_inherit(&group->board, group->board_fd, &facts, members);
    if (ulimits_check_room(MAPPING_SHARED, board_bytes(&facts)) < 0)
        return -ENOMEM;
    if (!descriptors_suffice(DESCRIPTORS_FOR_CLIENT))
        return -errno;
    group->board_fd = board_create(&group->board, &facts, members, nodes);
    return MIN(group->board_fd, 0);
}

static int make_runner(struct group *group)
{
    CLEANUP(free) struct regions **regions = calloc(group->member_count, sizeof(*regions));
    if (!regions)
        return -ENOMEM;
    for (uint32_t i = 0; i < group->member_count; i++)
        regions[i] = group->members[i].client ? group->members[i].client->regions : NULL;
    return runner_new(group->runtime->roll, group->formation, &group->board, group->account, regions,
                      &group->runner);
}

const char *outfit_pay(struct group *group, char text[LIMIT_TEXT_BYTES])
{
    const struct board_facts facts = {.members = group->member_count,
                                      .nodes = (uint32_t)group->formation->n_parties};
    const char *node = group->runtime->roll->self.name;

    if (account_charge(group->account, RESOURCE_GROUPS, 1, &group->for_itself) < 0)
        return account_explain(group->account, RESOURCE_GROUPS, node, text);
    if (account_charge(group->account, RESOURCE_MEMORY, board_bytes(&facts), &group->for_board) < 0)
        return account_explain(group->account, RESOURCE_MEMORY, node, text);
    return NULL;
}

const char *outfit_equip(struct group *group, bool lending, char text[CAUSE_BYTES])
{
    const char *wrong = find_neighbours(group, text);
    if (wrong)
        return wrong;

    const int r = make_board(group, lending) ?: make_runner(group);
    return r < 0 ? limit_explain(-r) : NULL;
}
