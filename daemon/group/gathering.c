/* The ranks that have come to a home under one name. */
#include "daemon/group/gathering.h"

#include <errno.h>
#include <sodium.h>
#include <sys/mman.h>
#include <utlist.h>

#include "proto/socket/channel.h"

#define RANKS_LISTED 12

static void swap_joiners(Pb__Party *party, size_t a, size_t b)
{
    Pb__Joiner *held = party->joiners[a];
    party->joiners[a] = party->joiners[b];
    party->joiners[b] = held;
}

void gathering_unseat(struct gathering *gathering, struct entry *entry, size_t index)
{
    gathering->presence[entry->party->joiners[index]->rank] = PRESENCE_GONE;
    gathering->seated--;
    gathering->gone++;
    swap_joiners(entry->party, index, --entry->seated);
}

void gathering_replace(struct gathering *gathering, struct entry *entry, Pb__Notice *notice)
{
    while (entry->seated)
        gathering_unseat(gathering, entry, entry->seated - 1);
    message_free(entry->notice);
    entry->notice = notice;
    entry->party = notice ? notice->offer->party : NULL;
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
    const Pb__Joiner *joiner = entry->party->joiners[index];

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
    swap_joiners(entry->party, index, entry->seated++);
    return 0;
}

void gathering_clear(struct gathering *gathering, int64_t spent_until)
{
    struct entry *entry;
    DL_FOREACH(gathering->entries, entry) {
        for (size_t i = 0; i < entry->seated; i++) {
            entry->spent_ticket = MAX(entry->spent_ticket, entry->party->joiners[i]->ticket);
            entry->spent_until = spent_until;
        }
        entry->seated = 0;
    }
    gathering->seated = 0;
    forget_presence(gathering);
}

const Pb__Joiner *gathering_find(const struct gathering *gathering, uint32_t rank, const struct entry **entry)
{
    DL_FOREACH(gathering->entries, *entry)
        for (size_t i = 0; i < (*entry)->seated; i++)
            if (rank == UINT32_MAX || rank == (*entry)->party->joiners[i]->rank)
                return (*entry)->party->joiners[i];
    return NULL;
}

static int compare_joiners(const void *a, const void *b)
{
    return (int)(*(Pb__Joiner *const *)a)->rank - (int)(*(Pb__Joiner *const *)b)->rank;
}

static int compare_parties(const void *a, const void *b)
{
    return compare_joiners((*(Pb__Party *const *)a)->joiners, (*(Pb__Party *const *)b)->joiners);
}

/* Survivors keep their order, and close up. */
static int renumber(const struct gathering *gathering, Pb__Formation *formation)
{
    CLEANUP(free) uint32_t *new_ranks = calloc(gathering->size, sizeof(*new_ranks));
    formation->lost = calloc(gathering->size, sizeof(*formation->lost));
    if (!new_ranks || !formation->lost)
        return -ENOMEM;

    for (uint32_t rank = 0; rank < gathering->size; rank++) {
        new_ranks[rank] = rank - (uint32_t)formation->n_lost;
        if (gathering->presence[rank] != PRESENCE_HERE)
            formation->lost[formation->n_lost++] = rank;
    }
    formation->completed = UINT64_MAX;
    for (size_t party = 0; party < formation->n_parties; party++) {
        for (size_t i = 0; i < formation->parties[party]->n_joiners; i++) {
            Pb__Joiner *joiner = formation->parties[party]->joiners[i];
            joiner->rank = new_ranks[joiner->rank];
            formation->completed = MIN(formation->completed, joiner->completed);
        }
    }
    return 0;
}

/* Nodes are ordered by their lowest rank, so that the same layout always adds up in the same order. */
int gathering_draft(const struct gathering *gathering, struct draft *draft)
{
    Pb__Formation *formation = &draft->formation;
    const struct entry *entry;
    size_t count;

    DL_COUNT(gathering->entries, entry, count);
    pb__formation__init(formation);
    draft->parties = calloc(count + 1, sizeof(*draft->parties));
    formation->parties = calloc(count + 1, sizeof(*formation->parties));
    if (!draft->parties || !formation->parties)
        return -ENOMEM;

    DL_FOREACH(gathering->entries, entry) {
        if (!entry->seated)
            continue;
        Pb__Party *party = formation->parties[formation->n_parties] = &draft->parties[formation->n_parties];
        *party = *entry->party;
        party->n_joiners = entry->seated;
        qsort(party->joiners, party->n_joiners, sizeof(*party->joiners), compare_joiners);
        formation->n_parties++;
    }
    qsort(formation->parties, formation->n_parties, sizeof(*formation->parties), compare_parties);

    randombytes_buf(&formation->generation, sizeof(formation->generation));
    randombytes_buf(&formation->salt, sizeof(formation->salt));
    formation->uid = (uint32_t)gathering->name.uid;
    formation->name = (char *)gathering->name.text;
    formation->shrinks = gathering->name.shrinks;
    formation->size = gathering->seated;
    return formation->shrinks ? renumber(gathering, formation) : 0;
}

void draft_cleanup(struct draft *draft)
{
    free(draft->formation.lost);
    free(draft->formation.parties);
    free(draft->parties);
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
