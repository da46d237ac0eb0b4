/* A group's neighbours, and the tombstones of groups that have ended. */
#include "daemon/group/neighbours.h"

#include "daemon/engine/op/runner.h"
#include "daemon/group/failure.h"

/* A tombstone is needed only while a notice is in transit, so this is plenty. */
#define TOMBSTONES 256

struct tombstones {
    size_t count; /* added so far, including overwritten ones */
    struct tombstone {
        Pb__Failure failure;
        char cause[CAUSE_BYTES];
    } latest[TOMBSTONES];
};

/* Returns true if the node was added. */
static bool add_neighbour(struct group *group, uint32_t node)
{
    const uint32_t group_node = group_node_index(group, node);
    if (group_node == GROUP_NODE_NONE || group_neighbour(group, node))
        return false;

    if (!group_add_neighbour(group, group_node, true)) {
        failure_out_of_memory(group, false);
        failure_send(group->groups, node, &group->failure);
        return false;
    }
    peers_probe(group->runtime->peers, node);
    if (!group_is_healthy(group))
        failure_send(group->groups, node, &group->failure);
    return true;
}

static void neighbour_notify(const struct group *group, uint32_t node)
{
    peers_send(group->runtime->peers, node, NOTICE(NEW_NEIGHBOUR, .new_neighbour = group->generation));
}

void neighbour_add(struct group *group, uint32_t group_node)
{
    const uint32_t node = group_table_index(group, group_node);
    if (add_neighbour(group, node))
        neighbour_notify(group, node);
}

void neighbours_monitor(struct groups *groups)
{
    for (struct group *group = groups->by_generation; group; group = group->hh.next) {
        if (!runner_is_stalled(group->runner, &group->progress_seq) && !resume_is_under_way(&group->resume))
            continue;
        for (uint32_t i = 0; i < group->neighbour_count; i++)
            peers_monitor_next_beat(groups->runtime->peers, group->neighbours[i].node);
    }
}

static const Pb__Failure *find_tombstone(const struct tombstones *tombstones, uint64_t generation)
{
    for (size_t i = 0; tombstones && i < MIN(tombstones->count, TOMBSTONES); i++)
        if (tombstones->latest[i].failure.generation == generation)
            return &tombstones->latest[i].failure;
    return NULL;
}

bool tombstone_exists(const struct groups *groups, uint64_t generation)
{
    return find_tombstone(groups->tombstones, generation);
}

void tombstone_send(const struct groups *groups, uint32_t node, uint64_t generation)
{
    char cause[CAUSE_BYTES];
    Pb__Failure forgotten = PB__FAILURE__INIT;
    snprintf(cause, sizeof(cause), "the ranks on %s have gone", groups->runtime->node_table->self.name);
    forgotten.generation = generation;
    forgotten.status = PB__STATUS__RANK_LOST;
    forgotten.cause = cause;

    const Pb__Failure *tombstone = find_tombstone(groups->tombstones, generation) ?: &forgotten;
    failure_send(groups, node, tombstone);
}

/* Data moves only after an agreement. So an unknown group has ended here, and cannot be one that is still
 * forming. */
void neighbour_take_notice(struct groups *groups, uint32_t node, uint64_t generation)
{
    struct group *group = group_by_generation(groups, generation);
    if (group)
        add_neighbour(group, node);
    else
        tombstone_send(groups, node, generation);
}

void tombstone_add(struct groups *groups, const Pb__Failure *failure)
{
    if (!groups->tombstones && !(groups->tombstones = calloc(1, sizeof(*groups->tombstones))))
        return;

    struct tombstone *tombstone = &groups->tombstones->latest[groups->tombstones->count++ % TOMBSTONES];
    snprintf(tombstone->cause, sizeof(tombstone->cause), "%s", failure->cause);
    tombstone->failure = *failure;
    tombstone->failure.cause = tombstone->cause;
    tombstone->failure.gravest_status = PB__STATUS__OK;
    tombstone->failure.gravest_cause = "";
}
