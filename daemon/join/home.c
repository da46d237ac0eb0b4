/* A group's home: it gathers the nodes' offers, and forms the group. */
#include "daemon/join/home.h"

#include <errno.h>

#include "daemon/group/wording.h"
#include "daemon/join/census.h"
#include "daemon/join/gathering.h"
#include "daemon/join/shrink.h"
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

static void refuse_joiner(const struct joins *joins, const struct gathering *gathering,
                          const struct entry *entry, size_t index, Pb__Status status, const char *why)
{
    refusal_send(joins->runtime->peers, entry->node, &gathering->name, entry->offer->joiners[index]->ticket,
                 status, why);
}

/* Everyone seated has been dealt with. Survivors that are seated again are only given their group again,
 * which may have been lost on its way. */
static void gathering_start_afresh(const struct joins *joins, struct gathering *gathering)
{
    const int64_t spent =
        gathering->name.shrinks ? SURVIVORS_SPENT : joins->runtime->roll->config->peer_timeout;
    gathering_clear(gathering, clock_now() + spent);
    census_free(TAKE(gathering->census));
}

static void refuse_seated(const struct joins *joins, struct gathering *gathering, Pb__Status status,
                          const char *why)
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

static void refuse_for_shortage(const struct joins *joins, struct gathering *gathering)
{
    char why[CAUSE_BYTES];
    refuse_seated(joins, gathering, PB__STATUS__SYSTEM, describe_shortage(joins, why));
}

/* For lack of memory. */
static void refuse_offer(const struct joins *joins, uint32_t node, const struct group_name *name,
                         const Pb__Offer *offer)
{
    char why[CAUSE_BYTES];
    describe_shortage(joins, why);
    for (size_t i = 0; i < offer->n_joiners; i++)
        refusal_send(joins->runtime->peers, node, name, offer->joiners[i]->ticket, PB__STATUS__SYSTEM, why);
}

static void refuse_taken_rank(const struct joins *joins, const struct gathering *gathering,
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
static void refuse_sizes(const struct joins *joins, struct gathering *gathering, struct entry *odd_entry,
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

static void refuse_for_death(const struct joins *joins, struct gathering *gathering, struct entry *entry,
                             const Pb__Joiner *dead)
{
    char why[CAUSE_BYTES];
    describe_death_in_join(dead, entry->offer->party->node, why);
    entry->seated = entry->offer->n_joiners;
    refuse_seated(joins, gathering, PB__STATUS__RANK_LOST, why);
}

static void refuse_expired(const struct joins *joins, struct gathering *gathering, struct entry *entry)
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

#define SURVIVORS_TOLD 8
#define CIRCLE_PATIENCE (100 * MILLISECOND)

static void tell_party(const struct joins *joins, const Pb__Formation *formation, size_t party)
{
    peers_send(joins->runtime->peers, roll_find(joins->runtime->roll, formation->parties[party]->node),
               NOTICE(FORMED, .formed = (Pb__Formation *)formation));
}

/* A node that holds the Formation of a shrink can tell a later home of it. So this one keeps it, and several
 * get it at once, as does each whose ranks are left out. */
static void tell_survivors(const struct joins *joins, const struct census *census, Pb__Formation *formation)
{
    shrink_note_successor(joins, formation);
    for (size_t party = 1; party < MIN(formation->n_parties, SURVIVORS_TOLD); party++)
        tell_party(joins, formation, party);
    census_tell_absent(census, NOTICE(FORMED, .formed = formation));
}

static void form(struct joins *joins, struct gathering *gathering)
{
    CLEANUP(draft) struct draft draft = {0};
    if (draft_write(&draft, gathering) < 0)
        return refuse_for_shortage(joins, gathering);

    draft.formation.tuning = (Pb__Tuning *)&joins->runtime->roll->config->tuning;
    tell_party(joins, &draft.formation, 0);
    if (gathering->census)
        tell_survivors(joins, gathering->census, &draft.formation);
    gathering_start_afresh(joins, gathering);
}

/* Others learn of a node's loss from the home, but of the home's own they must know beforehand. */
static void tell_of_own_ranks(const struct joins *joins, const struct gathering *gathering,
                              struct entry *offering)
{
    const struct entry *own = gathering_entry(gathering, joins->runtime->roll->self.node);
    Pb__Joiner *lowest = own && own->seated ? lowest_joiner(own->offer, own->seated) : NULL;
    const uint64_t ticket = lowest ? lowest->ticket : 0;
    Pb__Party party = PB__PARTY__INIT;
    party.node = (char *)joins->runtime->roll->self.name;

    Pb__Offer hosts = group_name_offer(&gathering->name, &party);
    hosts.joiners = &lowest;
    hosts.n_joiners = lowest != NULL;

    const bool concerns_all = offering == own;
    for (struct entry *entry = concerns_all ? gathering->entries : offering; entry;
         entry = concerns_all ? entry->hh.next : NULL) {
        if (entry != own && entry->seated && entry->told_of != ticket) {
            entry->told_of = ticket;
            peers_send(joins->runtime->peers, entry->node, NOTICE(HOSTS, .hosts = &hosts));
        }
    }
}

/* Every node knows them, but one answer is enough. */
static void ask_for_circle(const struct joins *joins, struct gathering *gathering, uint32_t node)
{
    Pb__Offer wanted = group_name_offer(&gathering->name, NULL);
    if (clock_now() < gathering->circle_due)
        return;
    gathering->circle_due = clock_now() + CIRCLE_PATIENCE;
    peers_send(joins->runtime->peers, node, NOTICE(CIRCLE_WANTED, .circle_wanted = &wanted));
}

static void count_survivors(struct joins *joins, struct gathering *gathering, const struct entry *entry)
{
    if (!gathering->census && !gathering->seated)
        return;
    if (!gathering->census && !entry->offer->n_circle)
        return ask_for_circle(joins, gathering, entry->node);

    if (!gathering->census)
        gathering->census = census_new(joins, gathering, entry->offer, form);
    if (gathering->census)
        census_review(gathering->census);
    else
        refuse_for_shortage(joins, gathering);
}

static void seat_offer(struct joins *joins, struct gathering *gathering, struct entry *entry)
{
    const uint64_t spent = clock_now() < entry->spent_until ? entry->spent_ticket : 0;

    for (size_t i = 0; i < entry->offer->n_joiners; i++) {
        const Pb__Joiner *joiner = entry->offer->joiners[i];
        /* Survivors are all due when their group forms, and a refusal could overtake that. */
        if (joiner->ticket <= spent && joiner->expired && !gathering->name.shrinks)
            refuse_joiner(joins, gathering, entry, i, PB__STATUS__TIMEOUT,
                          "timed out: every rank came, but not every node has set the group up");

        if (joiner->ticket > spent && !joiner->dead && entry->offer->leaving) {
            refuse_joiner(joins, gathering, entry, i, PB__STATUS__PENDING, "");
            continue;
        }

        const int r = joiner->ticket > spent ? gathering_seat(gathering, entry, i) : -EALREADY;
        if (r == 0 && joiner->dead)
            return refuse_for_death(joins, gathering, entry, joiner);
        if (r == -ERANGE)
            return refuse_sizes(joins, gathering, entry, i);
        if (r == -ENOMEM)
            return refuse_offer(joins, entry->node, &gathering->name, entry->offer);
        if (r == -EEXIST)
            refuse_taken_rank(joins, gathering, entry, i);
    }

    if (gathering->name.shrinks) {
        count_survivors(joins, gathering, entry);
    } else if (gathering->seated && gathering->seated == gathering->size) {
        form(joins, gathering);
    } else {
        refuse_expired(joins, gathering, entry);
        tell_of_own_ranks(joins, gathering, entry);
    }
}

static void gathering_free_if_empty(struct joins *joins, struct gathering *gathering)
{
    if (gathering->entries)
        return;
    if (gathering->hh.tbl)
        HASH_DEL(joins->gatherings, gathering);
    census_free(gathering->census);
    gathering_clear(gathering, 0);
    free(gathering);
}

static void withdraw(struct joins *joins, struct gathering *gathering, uint32_t node)
{
    struct entry *entry = gathering_entry(gathering, node);
    if (entry) {
        gathering_replace(gathering, entry, NULL);
        peers_unwatch(joins->runtime->peers, node);
        HASH_DEL(gathering->entries, entry);
        free(entry);
    }
    gathering_free_if_empty(joins, gathering);
}

static struct gathering *gathering_get(struct joins *joins, const struct group_name *name)
{
    struct gathering *gathering;
    HASH_FIND(hh, joins->gatherings, name, sizeof(*name), gathering);
    if (gathering)
        return gathering;

    gathering = calloc(1, sizeof(*gathering));
    if (!gathering)
        return NULL;
    gathering->name = *name;
    HASH_ADD(hh, joins->gatherings, name, sizeof(*name), gathering);
    if (gathering->hh.tbl)
        return gathering;
    free(gathering);
    return NULL;
}

static struct entry *entry_get(struct joins *joins, struct gathering *gathering, uint32_t node)
{
    struct entry *entry = gathering_entry(gathering, node);
    if (entry || !(entry = calloc(1, sizeof(*entry))))
        return entry;

    entry->node = node;
    HASH_ADD(hh, gathering->entries, node, sizeof(node), entry);
    if (!entry->hh.tbl) {
        free(entry);
        return NULL;
    }
    peers_watch(joins->runtime->peers, node);
    return entry;
}

static bool offer_is_valid(const struct joins *joins, uint32_t node, const Pb__Offer *offer)
{
    if (!offer->party || roll_find(joins->runtime->roll, offer->party->node) != node)
        return false;
    for (size_t i = 0; i < offer->n_joiners; i++)
        if (offer->joiners[i]->size > GROUP_SIZE_MAX || offer->joiners[i]->rank >= offer->joiners[i]->size)
            return false;
    return true;
}

void home_take_offer(struct joins *joins, uint32_t node, Pb__Notice **notice)
{
    const Pb__Offer *offer = (*notice)->offer;
    const struct group_name name = group_name_of(offer->uid, offer->name, offer->shrinks);
    if (!offer_is_valid(joins, node, offer))
        return;

    struct gathering *gathering = gathering_get(joins, &name);
    struct entry *entry = gathering && offer->n_joiners ? entry_get(joins, gathering, node) : NULL;
    if (!entry) {
        refuse_offer(joins, node, &name, offer);
        if (gathering)
            withdraw(joins, gathering, node);
        return;
    }
    gathering_replace(gathering, entry, TAKE(*notice));
    seat_offer(joins, gathering, entry);
}

static bool has_ticket(const Pb__Party *party, uint64_t ticket)
{
    for (size_t i = 0; i < party->n_tickets; i++)
        if (party->tickets[i] == ticket)
            return true;
    return false;
}

/* Says whether any was in the party. */
static bool unseat_party(struct gathering *gathering, struct entry *entry, const Pb__Party *party)
{
    const size_t before = entry->seated;
    for (size_t i = before; i-- > 0 && entry->offer->party->incarnation == party->incarnation;)
        if (has_ticket(party, entry->offer->joiners[i]->ticket))
            gathering_unseat(gathering, entry, i);
    return entry->seated < before;
}

/* The first few that are in it pass it on to the rest. Those that are not keep it too, and are refused. */
static void pass_successor_on(const struct joins *joins, struct gathering *gathering,
                              Pb__Formation *successor)
{
    for (size_t party = 0, told = 0; party < successor->n_parties; party++) {
        struct entry *entry =
            gathering_entry(gathering, roll_find(joins->runtime->roll, successor->parties[party]->node));
        if (entry && unseat_party(gathering, entry, successor->parties[party]) && told++ < SURVIVORS_TOLD)
            tell_party(joins, successor, party);
    }
    for (const struct entry *entry = gathering->entries; entry; entry = entry->hh.next)
        if (entry->seated)
            peers_send(joins->runtime->peers, entry->node, NOTICE(FORMED, .formed = successor));
    refuse_seated(
        joins, gathering, PB__STATUS__TIMEOUT,
        "the other survivors have gone on without it, since it came too late or could not be reached");
}

void home_take_headcount(struct joins *joins, uint32_t node, const Pb__Headcount *headcount)
{
    for (struct gathering *gathering = joins->gatherings; gathering; gathering = gathering->hh.next) {
        if (!gathering->census || gathering->name.shrinks != headcount->generation)
            continue;
        if (headcount->successor)
            pass_successor_on(joins, gathering, headcount->successor);
        else
            census_take(gathering->census, node, headcount);
    }
}

void home_lose_node(struct joins *joins, uint32_t node, const char *why, int64_t until)
{
    struct gathering *gathering, *next;
    HASH_ITER(hh, joins->gatherings, gathering, next) {
        struct entry *entry = gathering_entry(gathering, node);
        if (gathering->census) {
            census_lose_node(gathering->census, node, until);
        } else if (entry && entry->seated && !gathering->name.shrinks) {
            char cause[CAUSE_BYTES];
            describe_lost_joiners(joins->runtime->roll, entry->offer, entry->seated, why, cause);
            gathering_replace(gathering, entry, NULL);
            refuse_seated(joins, gathering, PB__STATUS__RANK_LOST, cause);
        }
        withdraw(joins, gathering, node);
    }
}

void home_free(struct joins *joins)
{
    while (joins->gatherings)
        withdraw(joins, joins->gatherings, joins->gatherings->entries->node);
}
