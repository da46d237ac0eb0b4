/* The ranks that have come to a home under one name. */
#include "daemon/join/gathering.h"

#include <errno.h>
#include <sodium.h>
#include <sys/mman.h>

#include "proto/socket/channel.h"

#define RANKS_LISTED 12

static void swap_joiners(Pb__Offer *offer, size_t a, size_t b)
{
    Pb__Joiner *held = offer->joiners[a];
    offer->joiners[a] = offer->joiners[b];
    offer->joiners[b] = held;
}

struct entry *gathering_entry(const struct gathering *gathering, uint32_t node)
{
    struct entry *entry;
    HASH_FIND(hh, gathering->entries, &node, sizeof(node), entry);
    return entry;
}

void gathering_unseat(struct gathering *gathering, struct entry *entry, size_t index)
{
    gathering->presence[entry->offer->joiners[index]->rank] = PRESENCE_GONE;
    gathering->seated--;
    gathering->gone++;
    swap_joiners(entry->offer, index, --entry->seated);
}

void gathering_replace(struct gathering *gathering, struct entry *entry, Pb__Notice *notice)
{
    while (entry->seated)
        gathering_unseat(gathering, entry, entry->seated - 1);
    message_free(entry->notice);
    entry->notice = notice;
    entry->offer = notice ? notice->offer : NULL;
}

static void forget_presence(struct gathering *gathering)
{
    if (gathering->presence)
        munmap(TAKE(gathering->presence), gathering->size);
}

/* Mapped, so that a size costs memory only as its ranks come. */
static int expect(struct gathering *gathering, uint32_t size)
{
    forget_presence(gathering);
    void *presence = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (presence == MAP_FAILED)
        return -ENOMEM;
    gathering->presence = presence;
    gathering->size = size;
    gathering->gone = 0;
    return 0;
}

int gathering_seat(struct gathering *gathering, struct entry *entry, size_t index)
{
    const Pb__Joiner *joiner = entry->offer->joiners[index];

    if (!gathering->presence || joiner->size != gathering->size) {
        const int r = gathering->seated ? -ERANGE : expect(gathering, joiner->size);
        if (r < 0)
            return r;
    }
    if (gathering->presence[joiner->rank] == PRESENCE_HERE)
        return -EEXIST;

    gathering->gone -= gathering->presence[joiner->rank] == PRESENCE_GONE;
    gathering->presence[joiner->rank] = PRESENCE_HERE;
    gathering->seated++;
    swap_joiners(entry->offer, index, entry->seated++);
    return 0;
}

void gathering_clear(struct gathering *gathering, int64_t spent_until)
{
    for (struct entry *entry = gathering->entries; entry; entry = entry->hh.next) {
        for (size_t i = 0; i < entry->seated; i++) {
            entry->spent_ticket = MAX(entry->spent_ticket, entry->offer->joiners[i]->ticket);
            entry->spent_until = spent_until;
        }
        entry->seated = 0;
    }
    gathering->seated = 0;
    gathering->circle_due = 0;
    forget_presence(gathering);
}

const Pb__Joiner *gathering_find(const struct gathering *gathering, uint32_t rank, const struct entry **entry)
{
    for (*entry = gathering->entries; *entry; *entry = (*entry)->hh.next)
        for (size_t i = 0; i < (*entry)->seated; i++)
            if (rank == UINT32_MAX || rank == (*entry)->offer->joiners[i]->rank)
                return (*entry)->offer->joiners[i];
    return NULL;
}

/* Looks no further than it must, since a size costs the asker nothing. */
static void list_ranks(const struct gathering *gathering, enum presence presence, uint32_t count,
                       const char *what, FILE *out)
{
    const char *separator = ftell(out) > 0 ? "; " : "";
    const uint8_t *first = gathering->presence, *at = first;

    for (uint32_t listed = 0; listed < MIN(count, RANKS_LISTED); listed++, at++) {
        at = rawmemchr(at, presence);
        fprintf(out, "%srank %td", listed ? ", " : separator, at - first);
    }
    if (count > RANKS_LISTED)
        fprintf(out, " and %u more", count - RANKS_LISTED);
    if (count)
        fprintf(out, " %s", what);
}

void gathering_describe_missing(const struct gathering *gathering, char *text, size_t size)
{
    FILE *out = fmemopen(text, size, "w");
    *text = '\0';
    if (!out)
        return;
    list_ranks(gathering, PRESENCE_NEVER, gathering->size - gathering->seated - gathering->gone,
               "never joined", out);
    list_ranks(gathering, PRESENCE_GONE, gathering->gone, "joined but gave up", out);
    fclose(out);
}

static int compare_joiners(const void *a, const void *b)
{
    return ORDER((*(Pb__Joiner *const *)a)->rank, (*(Pb__Joiner *const *)b)->rank);
}

static int compare_parties(const void *a, const void *b)
{
    return ORDER((*(Pb__Party *const *)a)->ranks[0], (*(Pb__Party *const *)b)->ranks[0]);
}

static void add_party(struct draft *draft, const struct entry *entry)
{
    Pb__Formation *formation = &draft->formation;
    Pb__Party *party = formation->parties[formation->n_parties] = &draft->parties[formation->n_parties];
    Pb__Joiner **joiners = entry->offer->joiners;

    *party = *entry->offer->party;
    party->n_ranks = party->n_pids = party->n_tickets = entry->seated;
    party->ranks = draft->ranks + formation->size;
    party->pids = draft->pids + formation->size;
    party->tickets = draft->tickets + formation->size;

    qsort(joiners, entry->seated, sizeof(*joiners), compare_joiners);
    for (size_t i = 0; i < entry->seated; i++) {
        party->ranks[i] = joiners[i]->rank;
        party->pids[i] = joiners[i]->pid;
        party->tickets[i] = joiners[i]->ticket;
        formation->completed = MIN(formation->completed, joiners[i]->completed);
    }
    formation->n_parties++;
    formation->size += (uint32_t)entry->seated;
}

/* Survivors keep their order, and close up. */
static int renumber(struct draft *draft, const struct gathering *gathering)
{
    Pb__Formation *formation = &draft->formation;
    CLEANUP(free) uint32_t *new_ranks = calloc(gathering->size, sizeof(*new_ranks));
    formation->lost = calloc(gathering->size, sizeof(*formation->lost));
    if (!new_ranks || !formation->lost)
        return -ENOMEM;

    for (uint32_t rank = 0; rank < gathering->size; rank++) {
        new_ranks[rank] = rank - (uint32_t)formation->n_lost;
        if (gathering->presence[rank] != PRESENCE_HERE)
            formation->lost[formation->n_lost++] = rank;
    }
    for (uint32_t i = 0; i < formation->size; i++)
        draft->ranks[i] = new_ranks[draft->ranks[i]];
    return 0;
}

/* Nodes are ordered by their lowest rank, so that the same layout always adds up in the same order. */
int draft_write(struct draft *draft, const struct gathering *gathering)
{
    Pb__Formation *formation = &draft->formation;
    const size_t most_parties = HASH_COUNT(gathering->entries) + 1;

    pb__formation__init(formation);
    formation->parties = calloc(most_parties, sizeof(*formation->parties));
    draft->parties = calloc(most_parties, sizeof(*draft->parties));
    draft->ranks = calloc(gathering->seated, sizeof(*draft->ranks));
    draft->pids = calloc(gathering->seated, sizeof(*draft->pids));
    draft->tickets = calloc(gathering->seated, sizeof(*draft->tickets));
    if (!formation->parties || !draft->parties || !draft->ranks || !draft->pids || !draft->tickets)
        return -ENOMEM;

    formation->completed = UINT64_MAX;
    for (const struct entry *entry = gathering->entries; entry; entry = entry->hh.next)
        if (entry->seated)
            add_party(draft, entry);
    qsort(formation->parties, formation->n_parties, sizeof(*formation->parties), compare_parties);

    randombytes_buf(&formation->generation, sizeof(formation->generation));
    randombytes_buf(&formation->salt, sizeof(formation->salt));
    formation->uid = (uint32_t)gathering->name.uid;
    formation->name = (char *)gathering->name.text;
    formation->shrinks = gathering->name.shrinks;
    return formation->shrinks ? renumber(draft, gathering) : 0;
}

void draft_cleanup(struct draft *draft)
{
    free(draft->formation.lost);
    free(draft->formation.parties);
    free(draft->parties);
    free(draft->ranks);
    free(draft->pids);
    free(draft->tickets);
}
