/* The ranks that are seated in a gathering, as a Formation. */
#include "daemon/join/draft.h"

#include <errno.h>
#include <sodium.h>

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
