/* A node's part in a shrink. */
#include "daemon/join/shrink.h"

#include "daemon/group/failure.h"
#include "daemon/group/meeting.h"
#include "daemon/join/lobby.h"

static struct group_name survivors_name(const struct group *group)
{
    return group_name_of(group->formation->uid, group->formation->name, group->generation);
}

void shrink_enter(struct joins *joins, const struct member *member, uint32_t request_id,
                  const Pb__Shrink *shrink)
{
    failure_blame(member, PB__STATUS__ABORTED, "has called colld_shrink");
    joiner_enter(joins, &(struct application){
                            .client = member->client,
                            .request_id = request_id,
                            .name = survivors_name(member->group),
                            .rank = member->rank,
                            .size = member->group->formation->size,
                            .timeout_ms = shrink->timeout_ms,
                            .parent = member,
                            .completed = shrink->completed,
                        });
}

static uint32_t count_asking(const struct joins *joins, const struct group *group)
{
    if (!group)
        return 0;
    const struct group_name name = survivors_name(group);
    const struct lobby *lobby = lobby_find(joins, &name);
    return lobby ? lobby->joiner_count : 0;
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

/* A group can break before every node has heard of it. Its ranks there still wait in the join or shrink that
 * made it. */
static uint32_t count_unaware(const struct joins *joins, const Pb__Census *census)
{
    if (census->ancestor)
        return count_asking(joins, group_by_generation(joins->groups, census->ancestor));

    const struct group_name name = group_name_of(census->uid, census->name, 0);
    const struct lobby *lobby = lobby_find(joins, &name);
    return lobby && !meeting_remembers(joins->groups, census->generation) ? lobby->joiner_count : 0;
}

void shrink_answer_census(struct joins *joins, uint32_t node, const Pb__Census *census)
{
    const struct group *group = group_by_generation(joins->groups, census->generation);
    const Pb__Formation *successor = find_successor(joins, census->generation);
    Pb__Headcount headcount = PB__HEADCOUNT__INIT;
    headcount.generation = census->generation;
    headcount.present = group ? group->present : count_unaware(joins, census);
    headcount.asking = count_asking(joins, group);
    headcount.succeeded = successor != NULL;
    headcount.successor = census->wants_successor ? (Pb__Formation *)successor : NULL;

    peers_send(joins->runtime->peers, node, NOTICE(HEADCOUNT, .headcount = &headcount));
}

void shrink_note_successor(const struct joins *joins, const Pb__Formation *formation)
{
    struct group *broken = formation->shrinks ? group_by_generation(joins->groups, formation->shrinks) : NULL;
    if (broken && !broken->successor)
        broken->successor = message_copy(&formation->base);
}
