/* A group's home: it gathers the nodes' offers, refuses joins that cannot work, and forms the group. */
#include "daemon/group/home.h"

#include <errno.h>
#include <sodium.h>
#include <utlist.h>

#include "daemon/group/gathering.h"
#include "daemon/group/lobby.h"
#include "proto/base/clock.h"
#include "proto/board/board.h"

static void refuse(const struct daemon *daemon, const struct gathering *gathering, const struct entry *entry,
                   size_t index, Pb__Status status, const char *why)
{
    lobby_send_refusal(daemon, entry->node, &gathering->name, entry->party->joiners[index]->ticket, status,
                       why);
}

static void start_afresh(const struct daemon *daemon, struct gathering *gathering)
{
    gathering_clear(gathering, clock_now() + daemon->roll->config->peer_timeout);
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
    DL_FOREACH(gathering->entries, entry)
        for (size_t i = 0; i < entry->seated; i++)
            refuse(daemon, gathering, entry, i, PB__STATUS__MISMATCH, why);
    start_afresh(daemon, gathering);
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

static int compare_joiners(const void *a, const void *b)
{
    return (int)(*(Pb__Joiner *const *)a)->rank - (int)(*(Pb__Joiner *const *)b)->rank;
}

static int compare_parties(const void *a, const void *b)
{
    return compare_joiners((*(Pb__Party *const *)a)->joiners, (*(Pb__Party *const *)b)->joiners);
}

/* Nodes are ordered by their lowest rank, so that the same layout always adds up in the same order. If
 * memory is short, the next offer tries again. */
static void form(const struct daemon *daemon, struct gathering *gathering)
{
    size_t count = 1;
    struct entry *entry;
    DL_FOREACH(gathering->entries->next, entry)
        count++;
    CLEANUP(free) Pb__Party *parties = calloc(count, sizeof(*parties));
    CLEANUP(free) Pb__Party **order = calloc(count, sizeof(*order));
    if (!parties || !order)
        return;

    count = 0;
    DL_FOREACH(gathering->entries, entry) {
        if (!entry->seated)
            continue;
        qsort(entry->party->joiners, entry->seated, sizeof(Pb__Joiner *), compare_joiners);
        parties[count] = *entry->party;
        parties[count].n_joiners = entry->seated;
        order[count] = &parties[count];
        count++;
    }
    qsort(order, count, sizeof(*order), compare_parties);

    Pb__Formation formation = PB__FORMATION__INIT;
    randombytes_buf(&formation.generation, sizeof(formation.generation));
    randombytes_buf(&formation.salt, sizeof(formation.salt));
    formation.uid = (uint32_t)gathering->name.uid;
    formation.name = gathering->name.text;
    formation.size = gathering->size;
    formation.tuning = (Pb__Tuning *)&daemon->roll->config->tuning;
    formation.parties = order;
    formation.n_parties = count;
    Pb__Notice notice = PB__NOTICE__INIT;
    notice.kind_case = PB__NOTICE__KIND_FORMED;
    notice.formed = &formation;
    peers_send(daemon->peers, roll_find(daemon->roll, order[0]->node), &notice);
    start_afresh(daemon, gathering);
}

static void seat_offer(const struct daemon *daemon, struct gathering *gathering, struct entry *entry)
{
    const uint64_t spent = clock_now() < entry->spent_until ? entry->spent_ticket : 0;

    for (size_t i = 0; i < entry->party->n_joiners; i++) {
        const Pb__Joiner *joiner = entry->party->joiners[i];
        if (joiner->ticket <= spent && joiner->expired)
            refuse(daemon, gathering, entry, i, PB__STATUS__TIMEOUT,
                   "timed out: every rank came, but not every node has set the group up");

        const int r = joiner->ticket > spent ? gathering_seat(gathering, entry, i) : 0;
        if (r == -ERANGE)
            return refuse_sizes(daemon, gathering, entry, i);
        if (r == -EEXIST)
            refuse_taken_rank(daemon, gathering, entry, i);
    }
    if (gathering->seated && gathering->seated == gathering->size)
        form(daemon, gathering);
    else
        refuse_expired(daemon, gathering, entry);
}

static void gathering_free_if_empty(struct daemon *daemon, struct gathering *gathering)
{
    if (gathering->entries)
        return;
    if (gathering->hh.tbl)
        HASH_DEL(daemon->gatherings, gathering);
    free(gathering->presence);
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

/* An offer that finds no memory is dropped, and comes again in a second. */
void home_take_offer(struct daemon *daemon, uint32_t node, Pb__Notice **notice)
{
    const Pb__Offer *offer = (*notice)->offer;
    const struct group_name name = group_name_of(offer->uid, offer->name);
    struct gathering *gathering =
        offer_is_valid(daemon, node, offer->party) ? gathering_get(daemon, &name) : NULL;
    if (!gathering)
        return;

    struct entry *entry = offer->party->n_joiners ? entry_get(daemon, gathering, node) : NULL;
    if (!entry)
        return withdraw(daemon, gathering, node);
    gathering_replace(gathering, entry, TAKE(*notice));
    seat_offer(daemon, gathering, entry);
}

void home_forget_node(struct daemon *daemon, uint32_t node)
{
    struct gathering *gathering, *next;
    HASH_ITER(hh, daemon->gatherings, gathering, next)
        withdraw(daemon, gathering, node);
}

void home_free(struct daemon *daemon)
{
    while (daemon->gatherings)
        withdraw(daemon, daemon->gatherings, daemon->gatherings->entries->node);
}
