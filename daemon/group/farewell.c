/* Lets a node whose ranks have all left go without failing a last call. */
#include "daemon/group/farewell.h"

#include "daemon/engine/op/runner.h"
#include "daemon/group/failure.h"
#include "daemon/util/timer.h"

void farewell_bid(const struct group *group)
{
    if (group->breakage.orderly)
        group_tell_neighbours(group, NOTICE(FAREWELL, .farewell = group->generation));
}

void farewell_take(struct groups *groups, uint32_t node, uint64_t generation)
{
    struct group *group = group_by_generation(groups, generation);
    struct neighbour *neighbour = group ? group_neighbour(group, node) : NULL;
    if (!neighbour)
        return;
    neighbour->has_ended = true;
    engine_note_farewell(group->engine, group->handle, neighbour->party);
}

static void on_time_up(UNUSED int fd, UNUSED short what, void *context)
{
    struct group *group = context;
    if (group->runner->concluded + 1 < group->breakage.first_call)
        failure_lose_party(group, group->farewell.party, "it went before the last call had finished here");
}

/* If one that is no neighbour was needed, those that are will say so. */
bool farewell_note_loss(struct group *group, uint32_t party)
{
    const struct neighbour *neighbour = group_neighbour(group, group_node_of(group, party));
    if (!group->breakage.orderly || (neighbour && !neighbour->has_ended))
        return false;
    if (!neighbour || group->farewell.timer)
        return true;

    group->farewell.party = party;
    group->farewell.timer = evtimer_new(group->runtime->base, on_time_up, group);
    return group->farewell.timer &&
           timer_set(group->farewell.timer, group->runtime->roll->config->peer_timeout) == 0;
}
