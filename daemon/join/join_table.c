/* The coordinator's table of the ranks offered under one name. */
#include "daemon/join/join_table.h"

#include <assert.h>
#include <errno.h>
#include <sodium.h>
#include <sys/mman.h>

#include "proto/socket/channel.h"

#define RANKS_LISTED 12

static void swap_joining_ranks(Pb__Offer *offer, size_t a, size_t b)
{
    Pb__JoiningRank *held = offer->joining_ranks[a];
    offer->joining_ranks[a] = offer->joining_ranks[b];
    offer->joining_ranks[b] = held;
}

struct entry *join_table_entry(const struct join_table *table, uint32_t node)
{
    struct entry *entry;
    HASH_FIND(hh, table->entries, &node, sizeof(node), entry);
    return entry;
}

void join_table_evict(struct join_table *table, struct entry *entry, size_t index)
{
    assert(index < entry->admitted);
    table->presence[entry->offer->joining_ranks[index]->rank] = PRESENCE_GONE;
    table->admitted--;
    table->gone++;
    swap_joining_ranks(entry->offer, index, --entry->admitted);
}

void join_table_replace(struct join_table *table, struct entry *entry, Pb__Notice *notice)
{
    while (entry->admitted)
        join_table_evict(table, entry, entry->admitted - 1);
    message_free(entry->notice);
    entry->notice = notice;
    entry->offer = notice ? notice->offer : NULL;
}

static void free_presence(struct join_table *table)
{
    if (table->presence)
        munmap(TAKE(table->presence), table->size);
}

/* Uses mmap, so that a large size takes memory only as its ranks arrive. */
static int allocate_presence(struct join_table *table, uint32_t size)
{
    free_presence(table);
    void *presence = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (presence == MAP_FAILED)
        return -ENOMEM;
    table->presence = presence;
    table->size = size;
    table->gone = 0;
    return 0;
}

int join_table_admit(struct join_table *table, struct entry *entry, size_t index)
{
    const Pb__JoiningRank *rank = entry->offer->joining_ranks[index];

    if (!table->presence || rank->size != table->size) {
        const int r = table->admitted ? -ERANGE : allocate_presence(table, rank->size);
        if (r < 0)
            return r;
    }
    if (table->presence[rank->rank] == PRESENCE_HERE)
        return -EEXIST;

    table->gone -= table->presence[rank->rank] == PRESENCE_GONE;
    table->presence[rank->rank] = PRESENCE_HERE;
    table->admitted++;
    swap_joining_ranks(entry->offer, index, entry->admitted++);
    return 0;
}

void join_table_clear(struct join_table *table, int64_t spent_until)
{
    for (struct entry *entry = table->entries; entry; entry = entry->hh.next) {
        for (size_t i = 0; i < entry->admitted; i++) {
            entry->spent_ticket = MAX(entry->spent_ticket, entry->offer->joining_ranks[i]->ticket);
            entry->spent_until = spent_until;
        }
        entry->admitted = 0;
    }
    table->admitted = 0;
    table->old_nodes_due = 0;
    free_presence(table);
}

const Pb__JoiningRank *join_table_find(const struct join_table *table, uint32_t rank,
                                       const struct entry **entry)
{
    for (*entry = table->entries; *entry; *entry = (*entry)->hh.next)
        for (size_t i = 0; i < (*entry)->admitted; i++)
            if (rank == UINT32_MAX || rank == (*entry)->offer->joining_ranks[i]->rank)
                return (*entry)->offer->joining_ranks[i];
    return NULL;
}

/* Stops at the last rank that it lists, because a client can claim a huge size at no cost. */
static void list_ranks(const struct join_table *table, enum presence presence, uint32_t count,
                       const char *what, FILE *out)
{
    const char *separator = ftell(out) > 0 ? "; " : "";
    const uint8_t *first = table->presence, *at = first;

    for (uint32_t listed = 0; listed < MIN(count, RANKS_LISTED); listed++, at++) {
        at = rawmemchr(at, presence);
        fprintf(out, "%srank %td", listed ? ", " : separator, at - first);
    }
    if (count > RANKS_LISTED)
        fprintf(out, " and %u more", count - RANKS_LISTED);
    if (count)
        fprintf(out, " %s", what);
}

void join_table_describe_missing(const struct join_table *table, char *text, size_t size)
{
    FILE *out = fmemopen(text, size, "w");
    *text = '\0';
    if (!out)
        return;
    list_ranks(table, PRESENCE_NEVER, table->size - table->admitted - table->gone, "never joined", out);
    list_ranks(table, PRESENCE_GONE, table->gone, "joined but gave up", out);
    fclose(out);
}

static int compare_joining_ranks(const void *a, const void *b)
{
    return ORDER((*(Pb__JoiningRank *const *)a)->rank, (*(Pb__JoiningRank *const *)b)->rank);
}

static int compare_group_nodes(const void *a, const void *b)
{
    return ORDER((*(Pb__GroupNode *const *)a)->ranks[0], (*(Pb__GroupNode *const *)b)->ranks[0]);
}

static void add_group_node(struct formation_buffer *buffer, const struct entry *entry)
{
    Pb__Formation *formation = &buffer->formation;
    Pb__GroupNode *group_node = formation->group_nodes[formation->n_group_nodes++];
    Pb__JoiningRank **ranks = entry->offer->joining_ranks;

    *group_node = *entry->offer->group_node;
    group_node->n_ranks = group_node->n_pids = group_node->n_tickets = entry->admitted;
    group_node->ranks = buffer->ranks + formation->size;
    group_node->pids = buffer->pids + formation->size;
    group_node->tickets = buffer->tickets + formation->size;

    qsort(ranks, entry->admitted, sizeof(*ranks), compare_joining_ranks);
    for (size_t i = 0; i < entry->admitted; i++) {
        group_node->ranks[i] = ranks[i]->rank;
        group_node->pids[i] = ranks[i]->pid;
        group_node->tickets[i] = ranks[i]->ticket;
        formation->channel = ranks[i]->size == 2 ? ranks[i]->channel : NULL;
        formation->completed = MIN(formation->completed, ranks[i]->completed);
    }
    formation->size += (uint32_t)entry->admitted;
}

/* Numbers the survivors from 0 in their old order, and lists the lost ranks. */
static int renumber(struct formation_buffer *buffer, const struct join_table *table)
{
    Pb__Formation *formation = &buffer->formation;
    CLEANUP(free) uint32_t *new_ranks = calloc(table->size, sizeof(*new_ranks));
    formation->lost = calloc(table->size, sizeof(*formation->lost));
    if (!new_ranks || !formation->lost)
        return -ENOMEM;

    for (uint32_t rank = 0; rank < table->size; rank++) {
        new_ranks[rank] = rank - (uint32_t)formation->n_lost;
        if (table->presence[rank] != PRESENCE_HERE)
            formation->lost[formation->n_lost++] = rank;
    }
    for (uint32_t i = 0; i < formation->size; i++)
        buffer->ranks[i] = new_ranks[buffer->ranks[i]];
    return 0;
}

/* Nodes are sorted by their lowest rank, so that the same layout always reduces in the same order. */
int formation_buffer_fill(struct formation_buffer *buffer, const struct join_table *table)
{
    Pb__Formation *formation = &buffer->formation;

    pb__formation__init(formation);
    formation->group_nodes = message_array_new(&pb__group_node__descriptor, HASH_COUNT(table->entries));
    buffer->ranks = calloc(table->admitted, sizeof(*buffer->ranks));
    buffer->pids = calloc(table->admitted, sizeof(*buffer->pids));
    buffer->tickets = calloc(table->admitted, sizeof(*buffer->tickets));
    if (!formation->group_nodes || !buffer->ranks || !buffer->pids || !buffer->tickets)
        return -ENOMEM;

    formation->completed = UINT64_MAX;
    for (const struct entry *entry = table->entries; entry; entry = entry->hh.next)
        if (entry->admitted)
            add_group_node(buffer, entry);
    qsort(formation->group_nodes, formation->n_group_nodes, sizeof(*formation->group_nodes),
          compare_group_nodes);

    randombytes_buf(&formation->generation, sizeof(formation->generation));
    randombytes_buf(&formation->salt, sizeof(formation->salt));
    formation->uid = (uint32_t)table->name.uid;
    formation->name = (char *)table->name.text;
    formation->shrinks = table->name.shrinks;
    return formation->shrinks ? renumber(buffer, table) : 0;
}

void formation_buffer_cleanup(struct formation_buffer *buffer)
{
    free(buffer->formation.lost);
    free(buffer->formation.group_nodes);
    free(buffer->ranks);
    free(buffer->pids);
    free(buffer->tickets);
}
