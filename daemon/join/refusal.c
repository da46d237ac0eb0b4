/* How a home fails the joins that cannot work. */
#include "daemon/join/refusal.h"

#include <errno.h>

#include "daemon/group/wording.h"
#include "daemon/join/census.h"
#include "proto/base/limit.h"

#define SURVIVORS_SPENT (100 * MILLISECOND)

void refusal_send(struct peers *peers, uint32_t node, const struct group_name *name, uint64_t ticket,
                  Pb__Status status, const char *why)
{
    Pb__Refusal refusal = PB__REFUSAL__INIT;
    refusal.uid = (uint32_t)name->uid;
    refusal.name = (char *)name->text;
    refusal.shrinks = name->shrinks;
    refusal.ticket = ticket;
    refusal.status = status;
    refusal.error = (char *)why;
    peers_send(peers, node, NOTICE(REFUSAL, .refusal = &refusal));
}

void refuse_joiner(const struct joins *joins, const struct gathering *gathering, const struct entry *entry,
                   size_t index, Pb__Status status, const char *why)
{
    refusal_send(joins->runtime->peers, entry->node, &gathering->name, entry->offer->joiners[index]->ticket,
                 status, why);
}

/* Survivors that are seated again are only given their group again, which may have been lost on its way. */
void gathering_start_afresh(const struct joins *joins, struct gathering *gathering)
{
    const int64_t spent =
        gathering->name.shrinks ? SURVIVORS_SPENT : joins->runtime->roll->config->peer_timeout;
    gathering_clear(gathering, clock_now() + spent);
    census_free(TAKE(gathering->census));
}

void refuse_seated(const struct joins *joins, struct gathering *gathering, Pb__Status status, const char *why)
{
    for (const struct entry *entry = gathering->entries; entry; entry = entry->hh.next)
        for (size_t i = 0; i < entry->seated; i++)
            refuse_joiner(joins, gathering, entry, i, status, why);
    gathering_start_afresh(joins, gathering);
}

static const char *describe_shortage(const struct joins *joins, char why[CAUSE_BYTES])
{
    snprintf(why, CAUSE_BYTES, CANNOT_SET_UP, joins->runtime->roll->self.name, limit_explain(ENOMEM));
    return why;
}

void refuse_for_shortage(const struct joins *joins, struct gathering *gathering)
{
    char why[CAUSE_BYTES];
    refuse_seated(joins, gathering, PB__STATUS__SYSTEM, describe_shortage(joins, why));
}

void refuse_offer(const struct joins *joins, uint32_t node, const struct group_name *name,
                  const Pb__Offer *offer)
{
    char why[CAUSE_BYTES];
    describe_shortage(joins, why);
    for (size_t i = 0; i < offer->n_joiners; i++)
        refusal_send(joins->runtime->peers, node, name, offer->joiners[i]->ticket, PB__STATUS__SYSTEM, why);
}

void refuse_taken_rank(const struct joins *joins, const struct gathering *gathering,
                       const struct entry *entry, size_t index)
{
    const struct entry *held_at;
    const Pb__Joiner *holder = gathering_find(gathering, entry->offer->joiners[index]->rank, &held_at);
    char why[CAUSE_BYTES];
    snprintf(why, sizeof(why), "that rank is taken, by pid %u on %s", holder->pid,
             held_at->offer->party->node);
    refuse_joiner(joins, gathering, entry, index, PB__STATUS__ARGUMENT, why);
}

/* Nothing tells which size is meant, so all who have come fail, and all hear why. */
void refuse_sizes(const struct joins *joins, struct gathering *gathering, struct entry *odd_entry,
                  size_t index)
{
    const struct entry *entry;
    const Pb__Joiner *odd = odd_entry->offer->joiners[index],
                     *earlier = gathering_find(gathering, UINT32_MAX, &entry);
    char odd_rank[RANK_TEXT_BYTES], earlier_rank[RANK_TEXT_BYTES], why[2 * CAUSE_BYTES];
    rank_describe(odd->rank, odd->pid, odd_entry->offer->party->node, odd_rank);
    rank_describe(earlier->rank, earlier->pid, entry->offer->party->node, earlier_rank);
    snprintf(why, sizeof(why), "%s passed size %u, where %s passed size %u", odd_rank, odd->size,
             earlier_rank, earlier->size);

    odd_entry->seated = odd_entry->offer->n_joiners;
    refuse_seated(joins, gathering, PB__STATUS__MISMATCH, why);
}

void refuse_for_death(const struct joins *joins, struct gathering *gathering, struct entry *entry,
                      const Pb__Joiner *dead)
{
    char why[CAUSE_BYTES];
    describe_death_in_join(dead, entry->offer->party->node, why);
    entry->seated = entry->offer->n_joiners;
    refuse_seated(joins, gathering, PB__STATUS__RANK_LOST, why);
}

void refuse_expired(const struct joins *joins, struct gathering *gathering, struct entry *entry)
{
    char missing[CAUSE_BYTES], why[2 * CAUSE_BYTES] = "";

    for (size_t i = entry->seated; i-- > 0;) {
        if (!entry->offer->joiners[i]->expired)
            continue;
        if (!*why) {
            gathering_describe_missing(gathering, missing, sizeof(missing));
            snprintf(why, sizeof(why), "timed out with %u of %u ranks: %s", gathering->seated,
                     gathering->size, missing);
        }
        refuse_joiner(joins, gathering, entry, i, PB__STATUS__TIMEOUT, why);
        gathering_unseat(gathering, entry, i);
    }
}
