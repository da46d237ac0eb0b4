/* A group's home: it gathers the nodes' offers, refuses joins that cannot work, and forms the group. */
#include "daemon/group/home.h"

#include <errno.h>
#include <utlist.h>

#include "daemon/group/census.h"
#include "daemon/group/lobby.h"
#include "daemon/group/wording.h"

static void refuse(const struct daemon *daemon, const struct gathering *gathering, const struct entry *entry,
                   size_t index, Pb__Status status, const char *why)
{
    lobby_send_refusal(daemon, entry->node, &gathering->name, entry->party->joiners[index]->ticket, status,
                       why);
}

static void start_afresh(const struct daemon *daemon, struct gathering *gathering)
{
    gathering_clear(gathering, clock_now() + daemon->roll->config->peer_timeout);
    census_free(TAKE(gathering->census));
}

static void refuse_seated(const struct daemon *daemon, struct gathering *gathering, Pb__Status status,
                          const char *why)
{
    const struct entry *entry;
    DL_FOREACH(gathering->entries, entry)
        for (size_t i = 0; i < entry->seated; i++)
            refuse(daemon, gathering, entry, i, status, why);
    start_afresh(daemon, gathering);
}

static const char *describe_shortage(const struct daemon *daemon, char why[CAUSE_BYTES])
{
    snprintf(why, CAUSE_BYTES, CANNOT_SET_UP, daemon->roll->self.name, strerror(ENOMEM));
    return why;
}

static void refuse_for_shortage(const struct daemon *daemon, struct gathering *gathering)
{
    char why[CAUSE_BYTES];
    refuse_seated(daemon, gathering, PB__STATUS__SYSTEM, describe_shortage(daemon, why));
}

static void refuse_offer(const struct daemon *daemon, uint32_t node, const struct group_name *name,
                         const Pb__Party *party)
{
    char why[CAUSE_BYTES];
    describe_shortage(daemon, why);
    for (size_t i = 0; i < party->n_joiners; i++)
        lobby_send_refusal(daemon, node, name, party->joiners[i]->ticket, PB__STATUS__SYSTEM, why);
}

static void refuse_taken_rank(const struct daemon *daemon, const struct gathering *gathering,
                              const struct entry *entry, size_t index)
{
    const struct entry *held_at;
    const Pb__Joiner *holder = gathering_find(gathering, entry->party->joiners[index]->rank, &held_at);
    char why[CAUSE_BYTES];
    snprintf(why, sizeof(why), "that rank is taken, by pid %u on %s", holder->pid, held_at->party->node);
    refuse(daemon, gathering, entry, index, PB__STATUS__ARGUMENT, why);
}

/* Nothing tells which size is meant, so all who have come fail, and all hear why. */
static void refuse_sizes(const struct daemon *daemon, struct gathering *gathering, struct entry *odd_entry,
                         size_t index)
{
    const struct entry *entry;
    const Pb__Joiner *odd = odd_entry->party->joiners[index],
                     *earlier = gathering_find(gathering, UINT32_MAX, &entry);
    char odd_rank[RANK_TEXT_BYTES], earlier_rank[RANK_TEXT_BYTES], why[2 * CAUSE_BYTES];
    rank_describe(odd->rank, odd->pid, odd_entry->party->node, odd_rank);
    rank_describe(earlier->rank, earlier->pid, entry->party->node, earlier_rank);
    snprintf(why, sizeof(why), "%s passed size %u, where %s passed size %u", odd_rank, odd->size,
             earlier_rank, earlier->size);

    odd_entry->seated = odd_entry->party->n_joiners;
    refuse_seated(daemon, gathering, PB__STATUS__MISMATCH, why);
}

static void refuse_for_death(const struct daemon *daemon, struct gathering *gathering, struct entry *entry,
                             const Pb__Joiner *dead)
{
    char why[CAUSE_BYTES];
    describe_death_in_join(dead, entry->party->node, why);
    entry->seated = entry->party->n_joiners;
    refuse_seated(daemon, gathering, PB__STATUS__RANK_LOST, why);
}

static void refuse_expired(const struct daemon *daemon, struct gathering *gathering, struct entry *entry)
{
    char missing[CAUSE_BYTES], why[2 * CAUSE_BYTES] = "";

    for (size_t i = entry->seated; i-- > 0;) {
        if (!entry->party->joiners[i]->expired)
            continue;
        if (!*why) {
            gathering_describe_missing(gathering, missing, sizeof(missing));
            snprintf(why, sizeof(why), "timed out with %u of %u ranks: %s", gathering->seated,
                     gathering->size, missing);
        }
        refuse(daemon, gathering, entry, i, PB__STATUS__TIMEOUT, why);
        gathering_unseat(gathering, entry, i);
    }
}

static Pb__Notice formed_notice(const Pb__Formation *formation)
{
    Pb__Notice notice = PB__NOTICE__INIT;
    notice.kind_case = PB__NOTICE__KIND_FORMED;
    notice.formed = (Pb__Formation *)formation;
    return notice;
}

static void form(struct daemon *daemon, struct gathering *gathering)
{
    CLEANUP(draft) struct draft draft = {0};
    if (gathering_draft(gathering, &draft) < 0)
        return refuse_for_shortage(daemon, gathering);

    const Pb__Notice notice = formed_notice(&draft.formation);
    draft.formation.tuning = (Pb__Tuning *)&daemon->roll->config->tuning;
    if (gathering->census)
        census_tell(gathering->census, &notice);
    else
        peers_send(daemon->peers, roll_find(daemon->roll, draft.formation.parties[0]->node), &notice);
    start_afresh(daemon, gathering);
}

/* Others learn of a node's loss from the home, but of the home's own they must know beforehand. */
static void tell_of_own_ranks(const struct daemon *daemon, const struct gathering *gathering)
{
    struct entry *own, *entry;
    Pb__Party party = PB__PARTY__INIT;
    DL_SEARCH_SCALAR(gathering->entries, own, node, daemon->roll->self.node);
    party.node = (char *)daemon->roll->self.name;
    Pb__Joiner *lowest = own && own->seated ? lowest_joiner(own->party, own->seated) : NULL;
    party.joiners = &lowest;
    party.n_joiners = lowest != NULL;

    Pb__Offer hosts = group_name_offer(&gathering->name, &party);
    Pb__Notice notice = PB__NOTICE__INIT;
    notice.kind_case = PB__NOTICE__KIND_HOSTS;
    notice.hosts = &hosts;
    const uint64_t ticket = lowest ? lowest->ticket : 0;
    DL_FOREACH(gathering->entries, entry) {
        if (entry != own && entry->seated && entry->told_of != ticket) {
            entry->told_of = ticket;
            peers_send(daemon->peers, entry->node, &notice);
        }
    }
}

static void count_survivors(struct daemon *daemon, struct gathering *gathering, const struct entry *entry)
{
    if (!gathering->census && gathering->seated)
        gathering->census = census_new(daemon, gathering, entry->notice->offer, form);
    if (gathering->census)
        census_review(gathering->census);
    else if (gathering->seated)
        refuse_for_shortage(daemon, gathering);
}

static void seat_offer(struct daemon *daemon, struct gathering *gathering, struct entry *entry)
{
    const uint64_t spent = clock_now() < entry->spent_until ? entry->spent_ticket : 0;

    for (size_t i = 0; i < entry->party->n_joiners; i++) {
        const Pb__Joiner *joiner = entry->party->joiners[i];
        if (joiner->ticket <= spent && joiner->expired)
            refuse(daemon, gathering, entry, i, PB__STATUS__TIMEOUT,
                   "timed out: every rank came, but not every node has set the group up");

        if (joiner->ticket > spent && !joiner->dead && entry->notice->offer->leaving) {
            refuse(daemon, gathering, entry, i, PB__STATUS__PENDING, "");
            continue;
        }

        const int r = joiner->ticket > spent ? gathering_seat(gathering, entry, i) : -EALREADY;
        if (r == 0 && joiner->dead)
            return refuse_for_death(daemon, gathering, entry, joiner);
        if (r == -ERANGE)
            return refuse_sizes(daemon, gathering, entry, i);
        if (r == -ENOMEM)
            return refuse_offer(daemon, entry->node, &gathering->name, entry->party);
        if (r == -EEXIST)
            refuse_taken_rank(daemon, gathering, entry, i);
    }

    if (gathering->name.shrinks) {
        count_survivors(daemon, gathering, entry);
    } else if (gathering->seated && gathering->seated == gathering->size) {
        form(daemon, gathering);
    } else {
        refuse_expired(daemon, gathering, entry);
        tell_of_own_ranks(daemon, gathering);
    }
}

static void gathering_free_if_empty(struct daemon *daemon, struct gathering *gathering)
{
    if (gathering->entries)
        return;
    if (gathering->hh.tbl)
        HASH_DEL(daemon->gatherings, gathering);
    census_free(gathering->census);
    gathering_clear(gathering, 0);
    free(gathering);
}

static void withdraw(struct daemon *daemon, struct gathering *gathering, uint32_t node)
{
    struct entry *entry;
    DL_SEARCH_SCALAR(gathering->entries, entry, node, node);
    if (entry) {
        gathering_replace(gathering, entry, NULL);
        peers_unwatch(daemon->peers, node);
        DL_DELETE(gathering->entries, entry);
        free(entry);
    }
    gathering_free_if_empty(daemon, gathering);
}

static struct gathering *gathering_get(struct daemon *daemon, const struct group_name *name)
{
    struct gathering *gathering;
    HASH_FIND(hh, daemon->gatherings, name, sizeof(*name), gathering);
    if (gathering)
        return gathering;

    gathering = calloc(1, sizeof(*gathering));
    if (!gathering)
        return NULL;
    gathering->name = *name;
    HASH_ADD(hh, daemon->gatherings, name, sizeof(*name), gathering);
    if (gathering->hh.tbl)
        return gathering;
    free(gathering);
    return NULL;
}

static struct entry *entry_get(struct daemon *daemon, struct gathering *gathering, uint32_t node)
{
    struct entry *entry;
    DL_SEARCH_SCALAR(gathering->entries, entry, node, node);
    if (!entry && (entry = calloc(1, sizeof(*entry)))) {
        entry->node = node;
        DL_APPEND(gathering->entries, entry);
        peers_watch(daemon->peers, node);
    }
    return entry;
}

static bool offer_is_valid(const struct daemon *daemon, uint32_t node, const Pb__Party *party)
{
    if (!party || roll_find(daemon->roll, party->node) != node)
        return false;
    for (size_t i = 0; i < party->n_joiners; i++)
        if (party->joiners[i]->size > GROUP_SIZE_MAX || party->joiners[i]->rank >= party->joiners[i]->size)
            return false;
    return true;
}

void home_take_offer(struct daemon *daemon, uint32_t node, Pb__Notice **notice)
{
    const Pb__Offer *offer = (*notice)->offer;
    const struct group_name name = group_name_of(offer->uid, offer->name, offer->shrinks);
    if (!offer_is_valid(daemon, node, offer->party))
        return;

    struct gathering *gathering = gathering_get(daemon, &name);
    struct entry *entry = gathering && offer->party->n_joiners ? entry_get(daemon, gathering, node) : NULL;
    if (!entry) {
        refuse_offer(daemon, node, &name, offer->party);
        if (gathering)
            withdraw(daemon, gathering, node);
        return;
    }
    gathering_replace(gathering, entry, TAKE(*notice));
    seat_offer(daemon, gathering, entry);
}

/* Those that are in it take it up before they read the refusal. */
static void pass_successor_on(const struct daemon *daemon, struct gathering *gathering,
                              const Pb__Formation *successor)
{
    const Pb__Notice notice = formed_notice(successor);
    const struct entry *entry;
    DL_FOREACH(gathering->entries, entry)
        if (entry->seated)
            peers_send(daemon->peers, entry->node, &notice);
    refuse_seated(
        daemon, gathering, PB__STATUS__TIMEOUT,
        "the other survivors have gone on without it, since it came too late or could not be reached");
}

void home_take_headcount(struct daemon *daemon, uint32_t node, const Pb__Headcount *headcount)
{
    for (struct gathering *gathering = daemon->gatherings; gathering; gathering = gathering->hh.next) {
        if (!gathering->census || gathering->name.shrinks != headcount->generation)
            continue;
        if (headcount->successor)
            pass_successor_on(daemon, gathering, headcount->successor);
        else
            census_take(gathering->census, node, headcount);
    }
}

void home_lose_node(struct daemon *daemon, uint32_t node, const char *why, int64_t until)
{
    struct gathering *gathering, *next;
    HASH_ITER(hh, daemon->gatherings, gathering, next) {
        struct entry *entry;
        DL_SEARCH_SCALAR(gathering->entries, entry, node, node);
        if (gathering->census) {
            census_lose_node(gathering->census, node, until);
        } else if (entry && entry->seated) {
            char cause[CAUSE_BYTES];
            describe_lost_party(daemon->roll, entry->party, entry->seated, ITS_DAEMON, why, cause);
            gathering_replace(gathering, entry, NULL);
            refuse_seated(daemon, gathering, PB__STATUS__RANK_LOST, cause);
        }
        withdraw(daemon, gathering, node);
    }
}

void home_free(struct daemon *daemon)
{
    while (daemon->gatherings)
        withdraw(daemon, daemon->gatherings, daemon->gatherings->entries->node);
}
