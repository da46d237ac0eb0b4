/* A node's side of a shrink. */
#include "daemon/join/shrink.h"

#include "daemon/group/channel.h"
#include "daemon/group/failure.h"
#include "daemon/group/neighbours.h"
#include "daemon/group/save.h"
#include "daemon/join/local_join.h"

static struct group_name survivors_name(const struct group *group)
{
    return group_name_of(group->formation->uid, group->formation->name, group->generation);
}

void shrink_enter(struct joins *joins, struct member *member, uint32_t request_id, const Pb__Shrink *shrink)
{
    failure_shrink(member);
    channels_give_up(member);
    joining_rank_enter(joins, &(struct join_request){
                                  .client = member->client,
                                  .request_id = request_id,
                                  .name = survivors_name(member->group),
                                  .rank = member->rank,
                                  .size = member->group->formation->size,
                                  .timeout_ms = shrink->timeout_ms,
                                  .parent = member,
                                  .first_node = NODE_UNKNOWN,
                                  .completed = shrink->completed,
                              });
}

static uint32_t count_asking(const struct joins *joins, const struct group *group)
{
    if (!group)
        return 0;
    const struct group_name name = survivors_name(group);
    const struct local_join *join = local_join_find(joins, &name);
    return join ? join->rank_count : 0;
}

static const Pb__Formation *find_successor(const struct joins *joins, uint64_t generation)
{
    const struct group *broken = group_by_generation(joins->groups, generation);
    if (broken)
        return broken->successor;
    for (const struct group *group = joins->groups->by_generation; group; group = group->hh.next)
        if (group->formation->shrinks == generation)
            return group->formation;
    return NULL;
}

/* A group can fail before every node has received its Formation. On such a node, its ranks are still
 * waiting in the join or shrink that formed it. */
static uint32_t count_unaware(const struct joins *joins, const Pb__SurvivorQuery *query)
{
    if (query->ancestor)
        return count_asking(joins, group_by_generation(joins->groups, query->ancestor));

    const struct group_name name = group_name_of(query->uid, query->name, 0);
    const struct local_join *join = local_join_find(joins, &name);
    return join && !tombstone_exists(joins->groups, query->generation) ? join->rank_count : 0;
}

void shrink_answer_survivor_query(struct joins *joins, uint32_t node, const Pb__SurvivorQuery *query)
{
    const struct group *group = group_by_generation(joins->groups, query->generation);
    const Pb__Formation *successor = find_successor(joins, query->generation);
    Pb__SurvivorCount count = PB__SURVIVOR_COUNT__INIT;
    count.generation = query->generation;
    count.present = group ? group->present : count_unaware(joins, query);
    count.asking = count_asking(joins, group);
    count.succeeded = successor != NULL;
    count.successor = query->wants_successor ? (Pb__Formation *)successor : NULL;

    peers_send(joins->runtime->peers, node, NOTICE(SURVIVOR_COUNT, .survivor_count = &count));
}

void shrink_note_successor(const struct joins *joins, const Pb__Formation *formation)
{
    struct group *broken = formation->shrinks ? group_by_generation(joins->groups, formation->shrinks) : NULL;
    if (broken && !broken->successor && (broken->successor = message_copy(&formation->base)))
        group_save_successor(broken);
}
