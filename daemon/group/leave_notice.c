/* Lets a node whose ranks have all left disconnect without failing a last call. */
#include "daemon/group/leave_notice.h"

#include "daemon/engine/op/runner.h"
#include "daemon/group/failure.h"
#include "daemon/util/timer.h"

void leave_notice_send(const struct group *group)
{
    if (group->failure.orderly)
        group_notify_neighbours(group, NOTICE(LEAVE_NOTICE, .leave_notice = group->generation));
}

void leave_notice_take(struct groups *groups, uint32_t node, uint64_t generation)
{
    struct group *group = group_by_generation(groups, generation);
    struct neighbour *neighbour = group ? group_neighbour(group, node) : NULL;
    if (!neighbour)
        return;
    neighbour->has_ended = true;
    engine_node_left(group->engine, group->handle, neighbour->group_node);
}

static void on_time_up(UNUSED int fd, UNUSED short what, void *context)
{
    struct group *group = context;
    if (group->runner->completed + 1 < group->failure.first_call)
        failure_lose_group_node(group, group->leave_notice.group_node,
                                "it disconnected before the last call had finished on this node");
}

/* A node that is not a neighbour is ignored. If it was still needed, its own neighbours will report the
 * failure. */
bool leave_notice_note_loss(struct group *group, uint32_t group_node)
{
    const struct neighbour *neighbour = group_neighbour(group, group_table_index(group, group_node));
    if (!group->failure.orderly || (neighbour && !neighbour->has_ended))
        return false;
    if (!neighbour || group->leave_notice.timer)
        return true;

    group->leave_notice.group_node = group_node;
    group->leave_notice.timer = evtimer_new(group->runtime->base, on_time_up, group);
    return group->leave_notice.timer &&
           timer_set(group->leave_notice.timer, group->runtime->node_table->config->peer_timeout) == 0;
}
