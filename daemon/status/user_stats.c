/* Per-user call statistics for this node. */
#include "daemon/status/user_stats.h"

#include "daemon/join/local_join.h"

_Static_assert(STATUS_COUNT == PB__STATUS__SYSTEM + 1, "a count for each status");

/* Unsigned arithmetic wraps, so a `sign` of -1 subtracts. Bcasts are counted as `bcast_kind`. */
static void add_call_stats(struct totals *totals, const struct call_stats *stats, uint64_t sign,
                           size_t bcast_kind)
{
    for (size_t i = 0; i < COLLECTIVE_COUNT; i++) {
        const size_t kind = i == COLLECTIVE_BCAST ? bcast_kind : i;
        totals->calls[kind] += sign * stats->by_collective[i].calls;
        totals->bytes[kind] += sign * stats->by_collective[i].bytes;
    }
    for (size_t i = 0; i < LATENCY_BUCKETS; i++)
        totals->latencies[i] += sign * stats->latencies[i];
    for (size_t i = 0; i < STATUS_COUNT; i++)
        totals->failures[i] += sign * stats->failures[i];
    totals->latency_sum += sign * stats->latency_sum;
}

void totals_add(struct totals *totals, const struct call_stats *stats)
{
    add_call_stats(totals, stats, 1, COLLECTIVE_BCAST);
}

static void add_members(struct totals *totals, const struct group *group, uint64_t sign)
{
    for (uint32_t member = 0; member < group->member_count; member++) {
        const struct member_area *area = shm_member_area(&group->shm, member);
        if (group->formation->channel) {
            add_call_stats(totals, &area->call_stats, sign,
                           group->members[member].rank ? TOTAL_RECEIVES : TOTAL_SENDS);
        } else {
            add_call_stats(totals, &area->call_stats, sign, COLLECTIVE_BCAST);
            totals->lateness += sign * area->lateness;
        }
    }
}

static struct user_stat *user_stat_of(struct user_stats *stats, const struct account *account)
{
    size_t index = 0;
    while (index < MIN(stats->count, USER_STATS_MAX) && stats->each[index].account != account)
        index++;
    if (index == stats->count)
        stats->each[stats->count++].account = index < USER_STATS_MAX ? account : NULL;
    return &stats->each[index];
}

void user_stats_exclude_inherited(struct user_stats *stats, const struct status *status)
{
    for (const struct group *group = status->groups->by_generation; group; group = group->hh.next)
        add_members(&user_stat_of(stats, group->account)->totals, group, (uint64_t)-1);
}

void user_stats_add_group(struct user_stats *stats, const struct group *group)
{
    struct user_stat *user = user_stat_of(stats, group->account);
    const unsigned status = group->failure.orderly ? PB__STATUS__OK : group->failure.status;

    add_members(&user->totals, group, 1);
    user->endings[status < STATUS_COUNT ? status : PB__STATUS__SYSTEM] += !group->formation->channel;
}

static bool has_failed_a_join(const struct account *account)
{
    for (size_t i = 0; i < STATUS_COUNT; i++)
        if (account->join_failures[i])
            return true;
    return false;
}

static void add_join_failures(struct user_stat *user, const struct account *account)
{
    for (size_t i = 0; i < STATUS_COUNT; i++)
        user->join_failures[i] += account->join_failures[i];
}

/* Adds entries for new users to the original rather than the copy, so that a user always keeps the same
 * entry. */
static void add_missing_users(struct status *status)
{
    for (const struct group *group = status->groups->by_generation; group; group = group->hh.next)
        user_stat_of(status->user_stats, group->account);
    for (const struct client *client = status->clients->list; client; client = client->next)
        if (client->regions)
            user_stat_of(status->user_stats, client->account);
    for (const struct account *account = status->runtime->accounts.by_uid; account;
         account = account->hh.next)
        if (has_failed_a_join(account))
            user_stat_of(status->user_stats, account);
}

struct user_stats *user_stats_read(struct status *status)
{
    struct user_stats *copy = malloc(sizeof(*copy));
    if (!copy)
        return NULL;
    add_missing_users(status);
    *copy = *status->user_stats;

    for (const struct group *group = status->groups->by_generation; group; group = group->hh.next) {
        struct user_stat *user = user_stat_of(copy, group->account);
        add_members(&user->totals, group, 1);
        user->groups[state_of_group(group)] += !group->formation->channel;
    }
    for (const struct local_join *join = status->joins->local_joins; join; join = join->hh.next)
        if (local_join_is_shown(join) && join->ranks->client)
            user_stat_of(copy, join->ranks->client->account)->groups[GROUP_JOINING]++;
    for (const struct client *client = status->clients->list; client; client = client->next)
        if (client->regions)
            user_stat_of(copy, client->account)->clients++;
    for (const struct account *account = status->runtime->accounts.by_uid; account;
         account = account->hh.next)
        if (has_failed_a_join(account))
            add_join_failures(user_stat_of(copy, account), account);
    return copy;
}
