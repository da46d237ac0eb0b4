/* The ranks that have come to a home under one name. */
#include "daemon/group/gathering.h"

#include <errno.h>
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

int gathering_seat(struct gathering *gathering, struct entry *entry, size_t index)
{
    const Pb__Joiner *joiner = entry->party->joiners[index];

    if (!gathering->presence || joiner->size != gathering->size) {
        if (gathering->seated)
            return -ERANGE;
        free(gathering->presence);
        gathering->size = joiner->size;
        gathering->presence = calloc(joiner->size, sizeof(*gathering->presence));
        if (!gathering->presence)
            return -ENOMEM;
    }
    if (gathering->presence[joiner->rank] == PRESENCE_HERE)
        return -EEXIST;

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
    free(TAKE(gathering->presence));
}

const Pb__Joiner *gathering_find(const struct gathering *gathering, uint32_t rank, const struct entry **entry)
{
    DL_FOREACH(gathering->entries, *entry)
        for (size_t i = 0; i < (*entry)->seated; i++)
            if (rank == UINT32_MAX || rank == (*entry)->party->joiners[i]->rank)
                return (*entry)->party->joiners[i];
    return NULL;
}

static void list_ranks(const struct gathering *gathering, enum presence presence, const char *what, FILE *out)
{
    const char *separator = ftell(out) > 0 ? "; " : "";
    uint32_t count = 0;

    for (uint32_t rank = 0; rank < gathering->size; rank++)
        if (gathering->presence[rank] == presence && count++ < RANKS_LISTED)
            fprintf(out, "%srank %u", count == 1 ? separator : ", ", rank);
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
    list_ranks(gathering, PRESENCE_NEVER, "never joined", out);
    list_ranks(gathering, PRESENCE_GONE, "joined but gave up or died", out);
    fclose(out);
}
