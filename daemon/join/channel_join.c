/* Forms a channel when either of its ends first uses it. */
#include "daemon/join/channel_join.h"

#include <inttypes.h>
#include <utlist.h>

#include "daemon/group/channel.h"
#include "daemon/group/failure.h"
#include "daemon/group/save.h"
#include "daemon/join/coordinator.h"

/* A join is not charged until it has formed. The library opens one channel at a time in each group. */
#define CHANNEL_JOINS_MAX 256

static struct group_name name_of(uint32_t uid, const Pb__Channel *channel)
{
    char text[GROUP_NAME_BYTES];
    snprintf(text, sizeof(text), "channel %u>%u#%u@%" PRIx64, channel->sender, channel->receiver,
             channel->tag, channel->parent);
    return group_name_of(uid, text, 0);
}

/* Returns the status of the parent's failure if that rules out a channel with `peer`, and sets `*cause`. */
static Pb__Status rule_out(const struct group *parent, uint32_t peer, const char **cause)
{
    const Pb__Failure *failure = &parent->failure;
    const bool is_lost =
        (failure->lost_case == PB__FAILURE__LOST_LOST_RANK && failure->lost_rank == peer) ||
        (failure->lost_case == PB__FAILURE__LOST_LOST_GROUP_NODE &&
         (failure->lost_group_node == parent->group_node ||
          failure->lost_group_node == group_node_index(parent, group_node_of_rank(parent, peer))));

    *cause = is_lost ? failure->cause : failure->gravest_cause;
    return is_lost                          ? failure->status
           : failure_stops_messages(parent) ? failure->gravest_status
                                            : PB__STATUS__OK;
}

static bool has_too_many_joins(const struct client *client)
{
    size_t count = 0;
    for (const struct joining_rank *rank = client->joining_ranks; rank; rank = rank->client_next)
        count += rank->message.channel && rank->request_id;
    return count >= CHANNEL_JOINS_MAX;
}

/* A closed channel does not count, since another takes its place. */
static struct member *find_end(const struct member *parent, const Pb__Channel *channel, uint32_t rank)
{
    for (struct member *end = NULL; (end = channel_next_end(parent->client, parent, end));) {
        const Pb__Channel *other = end->group->formation->channel;
        if (end->rank == rank && other->tag == channel->tag && other->sender == channel->sender &&
            other->receiver == channel->receiver && end->group->failure.status != PB__STATUS__CHANNEL_CLOSED)
            return end;
    }
    return NULL;
}

/* Enters the parent's member in the join as `rank`, unless it is there already. */
static void enter(struct joins *joins, const struct member *parent, const Pb__Channel *channel, uint32_t rank,
                  uint32_t request_id)
{
    const struct group_name name = name_of(parent->group->formation->uid, channel);
    const struct local_join *join = local_join_find(joins, &name);
    struct joining_rank *waiting = NULL;
    if (join)
        DL_SEARCH_SCALAR(join->ranks, waiting, message.rank, rank);

    if (waiting && waiting->client == parent->client)
        waiting->request_id = request_id ?: waiting->request_id;
    else
        joining_rank_enter(
            joins, &(struct join_request){
                       .client = parent->client,
                       .request_id = request_id,
                       .name = name,
                       .rank = rank,
                       .size = 2,
                       .timeout_ms = (uint32_t)(shm_channel_timeout(&parent->group->shm) / MILLISECOND),
                       .first_node = group_node_of_rank(parent->group, channel->sender),
                       .channel = channel,
                   });
}

void channel_join_open(struct joins *joins, const struct member *parent, uint32_t request_id,
                       const Pb__OpenChannel *request)
{
    const struct group *group = parent->group;
    if (request->peer >= group->formation->size || group->formation->channel)
        return client_refuse(parent->client, request_id, PB__STATUS__ARGUMENT, "there is no rank %u",
                             request->peer);

    const uint32_t rank = request->receives;
    const Pb__Channel channel = {PB_BASE(channel), .parent = group->generation,
                                 .sender = request->receives ? request->peer : parent->rank,
                                 .receiver = request->receives ? parent->rank : request->peer,
                                 .tag = request->tag};
    struct member *end = find_end(parent, &channel, rank);
    const char *cause;
    const Pb__Status status = rule_out(group, request->peer, &cause);
    if (end) {
        end->request_id = end->join_id = request_id;
        group_save_join(end);
        group_answer_joins(end->group);
    } else if (status != PB__STATUS__OK) {
        client_refuse(parent->client, request_id, status, "%s", cause);
    } else if (has_too_many_joins(parent->client)) {
        client_refuse(parent->client, request_id, PB__STATUS__LIMIT,
                      "a process may have at most %d first messages under way", CHANNEL_JOINS_MAX);
    } else {
        enter(joins, parent, &channel, rank, request_id);
    }
}

void channel_join_invite(const struct local_join *join)
{
    const struct joining_rank *rank = join->ranks;
    const Pb__Channel *channel = rank->message.channel;
    const struct group *parent = channel ? group_by_generation(join->joins->groups, channel->parent) : NULL;
    if (!parent || !rank->request_id || join->rank_count > 1)
        return;

    Pb__Invitation invitation = {PB_BASE(invitation),
                                 .channel = (Pb__Channel *)channel,
                                 .rank = !rank->message.rank,
                                 .ticket = rank->message.ticket,
                                 .uid = parent->formation->uid,
                                 .name = parent->formation->name,
                                 .shrinks = parent->formation->shrinks};
    const uint32_t node = group_node_of_rank(parent, shown_rank(channel, invitation.rank));
    if (node != NODE_UNKNOWN)
        peers_send(join->runtime->peers, node, NOTICE(INVITATION, .invitation = &invitation));
}

static void decline(const struct joins *joins, uint32_t node, const Pb__Invitation *invitation,
                    Pb__Status status, const char *why)
{
    const struct group_name name = name_of(invitation->uid, invitation->channel);
    refusal_send(joins->runtime->peers, node, &name, &(uint64_t){invitation->ticket}, 1, status, why);
}

/* A rank can start to send before its group's Formation has reached every node. */
static bool is_still_forming(const struct joins *joins, const Pb__Invitation *invitation)
{
    const struct group_name name = group_name_of(invitation->uid, invitation->name, invitation->shrinks);
    return local_join_find(joins, &name);
}

void channel_join_take_invitation(struct joins *joins, uint32_t node, const Pb__Invitation *invitation)
{
    const Pb__Channel *channel = invitation->channel;
    if (!channel || invitation->rank > 1)
        return;

    const uint32_t rank = shown_rank(channel, invitation->rank);
    struct group *group = group_by_generation(joins->groups, channel->parent);
    const struct member *parent =
        group && !group->formation->channel ? group_member_of_rank(group, rank) : NULL;
    if (!group && is_still_forming(joins, invitation))
        return;

    if (!parent || !parent->client) {
        char why[CAUSE_BYTES];
        if (parent)
            snprintf(why, sizeof(why), "%s has died or left the group", member_name(parent).text);
        else
            snprintf(why, sizeof(why), "rank %u on %s has died or left the group", rank,
                     joins->runtime->node_table->self.name);
        decline(joins, node, invitation, PB__STATUS__RANK_LOST, why);
    } else if (parent->has_given_up) {
        decline(joins, node, invitation, group->failure.gravest_status, group->gravest_cause);
    } else if (!find_end(parent, channel, invitation->rank)) {
        enter(joins, parent, channel, invitation->rank, 0);
    }
}

void channel_join_reenter(struct joins *joins, const Pb__Channel *channel, uint32_t rank)
{
    struct group *group = group_by_generation(joins->groups, channel->parent);
    const struct member *parent = group && !group->formation->channel && rank < 2
                                      ? group_member_of_rank(group, shown_rank(channel, rank))
                                      : NULL;

    if (parent && parent->client && !parent->has_given_up && !find_end(parent, channel, rank))
        enter(joins, parent, channel, rank, 0);
}

static bool is_invitation(const struct member *end)
{
    return end->rank == 1 && !end->join_id;
}

void channel_join_list_invitations(const struct member *parent, uint32_t request_id)
{
    size_t count = 0;
    for (const struct member *end = NULL; (end = channel_next_end(parent->client, parent, end));)
        count += is_invitation(end);
    CLEANUP(free) Pb__Channel **channels = calloc(count + 1, sizeof(*channels));
    if (!channels)
        return client_refuse_for_memory(parent->client, request_id);

    Pb__ChannelList list = {PB_BASE(channel_list), .channels = channels};
    for (const struct member *end = NULL; (end = channel_next_end(parent->client, parent, end));)
        if (is_invitation(end))
            channels[list.n_channels++] = end->group->formation->channel;
    client_reply(parent->client, request_id, REPLY(INVITATIONS, .invitations = &list), -1);
}

void channel_joins_lose_parent(const struct joins *joins, const struct group *parent)
{
    for (struct local_join *join = joins->local_joins; join; join = join->hh.next) {
        const Pb__JoiningRank *rank = join->ranks ? &join->ranks->message : NULL;
        if (!rank || !rank->channel || rank->channel->parent != parent->generation)
            continue;
        const char *cause;
        const Pb__Status status = rule_out(parent, shown_rank(rank->channel, !rank->rank), &cause);
        if (status != PB__STATUS__OK)
            local_join_refuse_all(join, status, cause);
    }
}
