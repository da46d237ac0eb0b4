/* Sets up what a group needs on this node. */
#include "daemon/group/setup.h"

#include <errno.h>
#include <sched.h>

#include "daemon/algorithms/choice.h"
#include "daemon/engine/op/runner.h"
#include "daemon/group/recovery.h"
#include "daemon/group/save.h"
#include "daemon/resource/ulimits.h"
#include "daemon/util/descriptors.h"
#include "proto/base/limit.h"

_Static_assert(NODE_NAME_BYTES == HOST_NAME_BYTES, "the shared segment holds whole node names");

uint32_t group_agreement_peers(const struct group *group, uint32_t group_nodes[NEIGHBOURS_MAX])
{
    const uint32_t nodes = (uint32_t)group->formation->n_group_nodes;
    const struct knomial knomial =
        knomial_of(nodes, agreement_radix(group->formation->tuning, nodes), group->group_node);
    return knomial_neighbours(&knomial, group_nodes);
}

/* Returns NULL, or an error message. Every node must be in the node table, because any may become a
 * neighbour later. */
static const char *find_neighbours(struct group *group, char text[CAUSE_BYTES])
{
    const Pb__Formation *formation = group->formation;
    const struct node_table *table = group->runtime->node_table;
    uint32_t group_nodes[NEIGHBOURS_MAX];
    const uint32_t count = group_agreement_peers(group, group_nodes);

    for (size_t i = 0; i < formation->n_group_nodes; i++) {
        if (!node_table_lists(table, group_table_index(group, (uint32_t)i))) {
            snprintf(text, CAUSE_BYTES, "its colld.conf does not list node %s",
                     formation->group_nodes[i]->node);
            return text;
        }
        peers_expect(group->runtime->peers, group_table_index(group, (uint32_t)i),
                     formation->group_nodes[i]->control_channels);
    }

    for (uint32_t i = 0; i < count; i++)
        if (!group_add_neighbour(group, group_nodes[i], false))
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

static int make_shm(struct group *group, bool lending)
{
    const Pb__Formation *formation = group->formation;
    CLEANUP(free) struct member_info *members = calloc(group->member_count, sizeof(*members));
    CLEANUP(free) const char **nodes = calloc(formation->n_group_nodes, sizeof(*nodes));
    if (!members || !nodes)
        return -ENOMEM;
    for (uint32_t i = 0; i < group->member_count; i++)
        members[i] = (struct member_info){group->members[i].rank, group->members[i].pid};
    for (size_t i = 0; i < formation->n_group_nodes; i++)
        nodes[i] = formation->group_nodes[i]->node;

    struct shm_header header = {
        .size = formation->size,
        .members = group->member_count,
        .nodes = (uint32_t)formation->n_group_nodes,
        .node = group->group_node,
        .cpus = count_cpus(group),
        .lending = lending,
        .avg_before = formation->tuning->avg_before,
        .calls_in_flight = group->account->calls_in_flight,
        .generation = formation->generation,
        .peer_timeout = group->runtime->node_table->config->peer_timeout,
    };
    snprintf(header.name, sizeof(header.name), "%s", formation->name);
    if (group->shm_fd >= 0)
        return shm_inherit(&group->shm, group->shm_fd, &header, members);
    if (ulimits_check_room(MAPPING_SHARED, shm_bytes(&header)) < 0)
        return -ENOMEM;
    if (!descriptors_suffice(DESCRIPTORS_FOR_CLIENT))
        return -errno;
    group->shm_fd = shm_create(&group->shm, &header, members, nodes);
    return MIN(group->shm_fd, 0);
}

static int make_runner(struct group *group)
{
    CLEANUP(free) struct regions **regions = calloc(group->member_count, sizeof(*regions));
    if (!regions)
        return -ENOMEM;
    for (uint32_t i = 0; i < group->member_count; i++)
        regions[i] = group->members[i].client ? group->members[i].client->regions : NULL;
    return runner_new(group->runtime->node_table, group->formation, &group->shm, group->account, regions,
                      group->record_fd, &group->runner);
}

const char *group_charge(struct group *group, char text[LIMIT_TEXT_BYTES])
{
    const struct shm_header header = {.members = group->member_count,
                                      .nodes = (uint32_t)group->formation->n_group_nodes};
    const char *node = group->runtime->node_table->self.name;

    if (account_charge(group->account, RESOURCE_GROUPS, 1, &group->for_itself) < 0)
        return account_explain(group->account, RESOURCE_GROUPS, node, text);
    if (account_charge(group->account, RESOURCE_MEMORY, shm_bytes(&header) + redo_log_bytes(header.nodes),
                       &group->shm_charge) < 0)
        return account_explain(group->account, RESOURCE_MEMORY, node, text);
    return NULL;
}

const char *group_prepare(struct group *group, bool lending, char text[CAUSE_BYTES])
{
    const char *error = find_neighbours(group, text);
    if (error)
        return error;

    if (group->record_fd < 0)
        group_open_record(group);
    recovery_prepare(group);

    const int r = make_shm(group, lending) ?: make_runner(group);
    return r < 0 ? limit_explain(-r) : NULL;
}
