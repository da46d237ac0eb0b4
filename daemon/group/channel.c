/* The ties between a group and its channels. */
#include "daemon/group/channel.h"

#include "daemon/group/failure.h"

static struct group *parent_of(const struct group *channel)
{
    struct group *parent = group_by_generation(channel->groups, channel->formation->channel->parent);
    return parent && parent->formation->uid == channel->formation->uid ? parent : NULL;
}

struct member *channel_parent(const struct member *end)
{
    struct group *parent = parent_of(end->group);
    struct member *member =
        parent ? group_member_of_rank(parent, group_shown_rank(end->group, end->rank)) : NULL;
    return member && member->client ? member : NULL;
}

struct member *channel_next_end(const struct client *client, const struct member *parent,
                                const struct member *after)
{
    struct member *end = after ? after->next_end : client->channel_ends;
    while (end && (end->group->formation->channel->parent != parent->group->generation ||
                   group_shown_rank(end->group, end->rank) != parent->rank))
        end = end->next_end;
    return end;
}

void channel_start(struct group *channel)
{
    for (struct member *end = channel->members; end < channel->members + channel->member_count; end++) {
        const struct member *parent = channel_parent(end);
        if (!parent && end->client)
            failure_lose_member(end, true);
        else if (parent && (parent->has_given_up || failure_stops_messages(parent->group)))
            failure_copy(channel, parent->group);
        else if (parent && end->rank == 1 && !end->join_id)
            shm_member_area(&parent->group->shm, member_index(parent))->invitations++;
    }
}

static void fail_ends(const struct member *member)
{
    for (const struct member *end = NULL; (end = channel_next_end(member->client, member, end));)
        failure_copy(end->group, member->group);
}

void channels_give_up(struct member *member)
{
    member->has_given_up = true;
    fail_ends(member);
}

void channels_note_failure(const struct group *group)
{
    if (!failure_stops_messages(group))
        return;

    struct group *parent = group->formation->channel ? parent_of(group) : NULL;
    if (parent)
        failure_copy(parent, group);
    for (const struct member *member = group->members; member < group->members + group->member_count;
         member++)
        if (member->client && !group->formation->channel)
            fail_ends(member);
}
