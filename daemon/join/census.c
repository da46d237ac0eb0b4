/* Counts the survivors of a broken group. */
#include "daemon/join/census.h"

#include "daemon/transport/links/pace.h"
#include "daemon/util/timer.h"

#define ASKING_INTERVAL (100 * MILLISECOND)

struct district {
    uint32_t node;
    int64_t asked_at; /* 0 unless it has yet to answer */
    bool was_unreachable; /* when it was asked */
    bool answered;
    bool cut; /* since its last answer, a link to it has failed; a dial may still get through */
    bool lost; /* and a dial has failed too; one from before the census does not count */
    uint32_t present, asking, seated;
};

struct census {
    struct joins *joins;
    struct gathering *gathering;
    census_done *done;
    Pb__Census question;
    struct event *timer;
    int64_t began, next_asking;
    bool recounting;
    bool fetching; /* a node has been asked for the successor, since the last asking of all */
    uint32_t count;
    struct district districts[]; /* by node */
};

static int compare_districts(const void *a, const void *b)
{
    return ORDER(((const struct district *)a)->node, ((const struct district *)b)->node);
}

static struct district *district_of(struct census *census, uint32_t node)
{
    return bsearch(&(struct district){.node = node}, census->districts, census->count,
                   sizeof(struct district), compare_districts);
}

/* A node that was unreachable already gets a fresh dial, but not another peer_timeout to answer it. */
static bool is_out(const struct census *census, const struct district *district)
{
    const bool ignores_dial = district->was_unreachable && clock_now() - district->asked_at > SUSPECT_AFTER;
    return (district->lost || ignores_dial) &&
           peers_state(census->joins->runtime->peers, district->node) == PEER_UNREACHABLE &&
           !peers_is_restarting(census->joins->runtime->peers, district->node);
}

static void ask_district(const struct census *census, struct district *district, bool wants_successor)
{
    Pb__Census question = census->question;

    question.wants_successor = wants_successor;
    if (clock_now() - census->began < census->joins->runtime->roll->config->peer_timeout) {
        question.uid = (uint32_t)census->gathering->name.uid;
        question.name = census->gathering->name.text;
    }
    const enum peer_state state = peers_state(census->joins->runtime->peers, district->node);
    district->was_unreachable = state == PEER_UNREACHABLE;
    if (state != PEER_CONNECTED)
        peers_redial(census->joins->runtime->peers, district->node);
    district->asked_at = clock_now();
    peers_send(census->joins->runtime->peers, district->node, NOTICE(CENSUS, .census = &question));
}

static void ask(struct census *census)
{
    for (struct district *district = census->districts; district < census->districts + census->count;
         district++)
        if (!district->asked_at && !is_out(census, district))
            ask_district(census, district, false);
    census->next_asking = clock_now() + ASKING_INTERVAL;
    census->fetching = false;
}

/* Says whether any joiner's time is up. */
static bool count_seats(struct census *census)
{
    bool expired = false;

    for (uint32_t i = 0; i < census->count; i++)
        census->districts[i].seated = 0;
    for (const struct entry *entry = census->gathering->entries; entry; entry = entry->hh.next) {
        struct district *district = district_of(census, entry->node);
        if (district)
            district->seated = (uint32_t)entry->seated;
        for (size_t i = 0; i < entry->seated; i++)
            expired |= entry->offer->joiners[i]->expired;
    }
    return expired;
}

/* Once time is up, only those are waited for that have asked, and whose offers are on their way here. */
static bool is_complete(struct census *census)
{
    const bool expired = count_seats(census);
    bool answered = true, seated = census->gathering->seated > 0;

    for (const struct district *district = census->districts; district < census->districts + census->count;
         district++) {
        if (is_out(census, district))
            continue;
        answered &= district->answered;
        seated &= district->seated >= (expired ? district->asking : district->present);
    }
    census->recounting &= seated;
    return answered && seated;
}

/* Nodes whose views differed may have had another home, which has formed the group since they answered. So
 * all are asked once more at the end. */
static void on_due(UNUSED int fd, UNUSED short what, void *context)
{
    struct census *census = context;
    const bool complete = is_complete(census);
    if (complete && census->recounting)
        return census->done(census->joins, census->gathering);

    for (uint32_t i = 0; complete && i < census->count; i++)
        census->districts[i].answered = false;
    census->recounting |= complete;
    if (complete || clock_now() >= census->next_asking)
        ask(census);
    timer_set(census->timer, ASKING_INTERVAL);
}

void census_review(struct census *census)
{
    timer_set(census->timer, 0);
}

void census_take(struct census *census, uint32_t node, const Pb__Headcount *headcount)
{
    struct district *district = district_of(census, node);
    if (!district)
        return;

    *district = (struct district){node, .answered = !headcount->succeeded, .present = headcount->present,
                                  headcount->asking};
    if (headcount->succeeded && !census->fetching)
        ask_district(census, district, true);
    census->fetching |= headcount->succeeded;
    census_review(census);
}

void census_lose_node(struct census *census, uint32_t node, int64_t until)
{
    struct district *district = district_of(census, node);
    if (district && district->asked_at <= until)
        *district = (struct district){node, .cut = true, .lost = until != NEVER || district->cut};
    census_review(census);
}

void census_tell_absent(const struct census *census, const Pb__Notice *notice)
{
    for (uint32_t i = 0; i < census->count; i++)
        if (census->districts[i].answered && census->districts[i].present && !census->districts[i].seated)
            peers_send(census->joins->runtime->peers, census->districts[i].node, notice);
}

void census_free(struct census *census)
{
    if (!census)
        return;
    for (uint32_t i = 0; i < census->count; i++)
        peers_unwatch(census->joins->runtime->peers, census->districts[i].node);
    if (census->timer)
        event_free(census->timer);
    free(census);
}

struct census *census_new(struct joins *joins, struct gathering *gathering, const Pb__Offer *offer,
                          census_done *done)
{
    struct census *census = malloc(sizeof(*census) + offer->n_circle * sizeof(*census->districts));
    if (!census)
        return NULL;
    *census = (struct census){joins,
                              gathering,
                              done,
                              PB__CENSUS__INIT,
                              .timer = evtimer_new(joins->runtime->base, on_due, census),
                              .began = clock_now()};
    if (!census->timer) {
        census_free(census);
        return NULL;
    }

    census->question.generation = offer->shrinks;
    census->question.ancestor = offer->ancestor;
    for (size_t i = 0; i < offer->n_circle; i++) {
        const uint32_t node = roll_find(joins->runtime->roll, offer->circle[i]);
        if (node != ROLL_UNKNOWN) {
            census->districts[census->count++] = (struct district){.node = node};
            peers_watch(joins->runtime->peers, node);
        }
    }
    qsort(census->districts, census->count, sizeof(*census->districts), compare_districts);
    return census;
}
