/* The nodes that become a group's neighbours by exchanging its data. */
#include "daemon/group/meeting.h"

#include "daemon/engine/op/runner.h"
#include "daemon/group/absence.h"
#include "daemon/group/failure.h"

/* A peer is late by the time that a notice takes, so this is plenty. */
#define ENDINGS 256

struct endings {
    size_t count; /* ever */
    struct ending {
        Pb__Breakage breakage;
        char cause[CAUSE_BYTES];
    } latest[ENDINGS];
};

/* Says whether the node is a new one. */
static bool add_neighbour(struct group *group, uint32_t node)
{
    const uint32_t party = group_party_on(group, node);
    if (party == PARTY_NONE || group_neighbour(group, node))
        return false;

    if (!group_add_neighbour(group, party, true)) {
        failure_out_of_memory(group, false);
        failure_tell(group->groups, node, &group->breakage);
        return false;
    }
    peers_probe(group->runtime->peers, node);
    if (!group_is_whole(group))
        failure_tell(group->groups, node, &group->breakage);
    return true;
}

void meeting_tell(const struct group *group, uint32_t node)
{
    peers_send(group->runtime->peers, node, NOTICE(MEETING, .meeting = group->generation));
}

void meeting_begin(struct group *group, uint32_t party)
{
    const uint32_t node = group_node_of(group, party);
    if (add_neighbour(group, node))
        meeting_tell(group, node);
}

void meetings_listen(struct groups *groups)
{
    for (struct group *group = groups->by_generation; group; group = group->hh.next) {
        absences_listen(group);
        if (!runner_is_held_up(group->runner, &group->headway) && !group->pause)
            continue;
        for (uint32_t i = 0; i < group->neighbour_count; i++)
            peers_listen(groups->runtime->peers, group->neighbours[i].node);
    }
}

static const Pb__Breakage *find_ending(const struct endings *endings, uint64_t generation)
{
    for (size_t i = 0; endings && i < MIN(endings->count, ENDINGS); i++)
        if (endings->latest[i].breakage.generation == generation)
            return &endings->latest[i].breakage;
    return NULL;
}

bool meeting_remembers(const struct groups *groups, uint64_t generation)
{
    return find_ending(groups->endings, generation);
}

uint64_t meeting_tell_ending(const struct groups *groups, uint32_t node, uint64_t generation)
{
    char cause[CAUSE_BYTES];
    Pb__Breakage forgotten = PB__BREAKAGE__INIT;
    snprintf(cause, sizeof(cause), "the ranks on %s have gone", groups->runtime->roll->self.name);
    forgotten.generation = generation;
    forgotten.status = PB__STATUS__RANK_LOST;
    forgotten.cause = cause;

    const Pb__Breakage *ending = find_ending(groups->endings, generation) ?: &forgotten;
    failure_tell(groups, node, ending);
    return ending->first_call;
}

/* Data moves only after an agreement, so this node has had the group. */
void meeting_take(struct groups *groups, uint32_t node, uint64_t generation)
{
    struct group *group = group_by_generation(groups, generation);
    if (group)
        add_neighbour(group, node);
    else
        meeting_tell_ending(groups, node, generation);
}

void meeting_remember(struct groups *groups, const Pb__Breakage *breakage)
{
    if (!groups->endings && !(groups->endings = calloc(1, sizeof(*groups->endings))))
        return;

    struct ending *ending = &groups->endings->latest[groups->endings->count++ % ENDINGS];
    snprintf(ending->cause, sizeof(ending->cause), "%s", breakage->cause);
    ending->breakage = *breakage;
    ending->breakage.cause = ending->cause;
}
