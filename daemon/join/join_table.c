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

struct entry *join_table_entry(const struct join_table *join_table, uint32_t node)
{
    struct entry *entry;
    HASH_FIND(hh, join_table->entries, &node, sizeof(node), entry);
    return entry;
}

void join_table_evict(struct join_table *join_table, struct entry *entry, size_t index)
{
    assert(index < entry->admitted);
    join_table->presence[entry->offer->joining_ranks[index]->rank] = PRESENCE_GONE;
    join_table->admitted--;
    join_table->gone++;
    swap_joining_ranks(entry->offer, index, --entry->admitted);
}

void join_table_replace(struct join_table *join_table, struct entry *entry, Pb__Notice *notice)
{
    while (entry->admitted)
        join_table_evict(join_table, entry, entry->admitted - 1);
    message_free(entry->notice);
    entry->notice = notice;
    entry->offer = notice ? notice->offer : NULL;
}

static void free_presence(struct join_table *join_table)
{
    if (join_table->presence)
        munmap(TAKE(join_table->presence), join_table->size);
}

/* Uses mmap, so that a large size takes memory only as its ranks arrive. */
static int allocate_presence(struct join_table *join_table, uint32_t size)
{
    free_presence(join_table);
    void *presence = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (presence == MAP_FAILED)
        return -ENOMEM;
    join_table->presence = presence;
    join_table->size = size;
    join_table->gone = 0;
    return 0;
}

int join_table_admit(struct join_table *join_table, struct entry *entry, size_t index)
{
    const Pb__JoiningRank *joining_rank = entry->offer->joining_ranks[index];

    if (!join_table->presence || joining_rank->size != join_table->size) {
        const int r = join_table->admitted ? -ERANGE : allocate_presence(join_table, joining_rank->size);
        if (r < 0)
            return r;
    }
    if (join_table->presence[joining_rank->rank] == PRESENCE_HERE)
        return -EEXIST;

    join_table->gone -= join_table->presence[joining_rank->rank] == PRESENCE_GONE;
    join_table->presence[joining_rank->rank] = PRESENCE_HERE;
    join_table->admitted++;
    swap_joining_ranks(entry->offer, index, entry->admitted++);
    return 0;
}

void join_table_clear(struct join_table *join_table, int64_t spent_until)
{
    for (struct entry *entry = join_table->entries; entry; entry = entry->hh.next) {
        for (size_t i = 0; i < entry->admitted; i++) {
            entry->spent_ticket = MAX(entry->spent_ticket, entry->offer->joining_ranks[i]->ticket);
            entry->spent_until = spent_until;
        }
        entry->admitted = 0;
    }
    join_table->admitted = 0;
    join_table->old_nodes_due = 0;
    free_presence(join_table);
}

const Pb__JoiningRank *join_table_find(const struct join_table *join_table, uint32_t rank,
                                       const struct entry **entry)
{
    for (*entry = join_table->entries; *entry; *entry = (*entry)->hh.next)
        for (size_t i = 0; i < (*entry)->admitted; i++)
            if (rank == UINT32_MAX || rank == (*entry)->offer->joining_ranks[i]->rank)
                return (*entry)->offer->joining_ranks[i];
    return NULL;
}

/* Stops at the last rank that it lists, because a client can claim a huge size at no cost. */
static void list_ranks(const struct join_table *join_table, enum presence presence, uint32_t count,
                       const char *what, FILE *out)
{
    const char *separator = ftell(out) > 0 ? "; " : "";
    const uint8_t *first = join_table->presence, *at = first;

    for (uint32_t listed = 0; listed < MIN(count, RANKS_LISTED); listed++, at++) {
        at = rawmemchr(at, presence);
        fprintf(out, "%srank %td", listed ? ", " : separator, at - first);
    }
    if (count > RANKS_LISTED)
        fprintf(out, " and %u more", count - RANKS_LISTED);
    if (count)
        fprintf(out, " %s", what);
}

void join_table_describe_missing(const struct join_table *join_table, char *text, size_t size)
{
    FILE *out = fmemopen(text, size, "w");
    *text = '\0';
    if (!out)
        return;
    list_ranks(join_table, PRESENCE_NEVER, join_table->size - join_table->admitted - join_table->gone,
               "never joined", out);
    list_ranks(join_table, PRESENCE_GONE, join_table->gone, "joined but gave up", out);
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

static void add_group_node(struct formation_buffer *formation_buffer, const struct entry *entry)
{
    Pb__Formation *formation = &formation_buffer->formation;
    Pb__GroupNode *group_node = formation->group_nodes[formation->n_group_nodes] =
        &formation_buffer->group_nodes[formation->n_group_nodes];
    Pb__JoiningRank **joining_ranks = entry->offer->joining_ranks;

    *group_node = *entry->offer->group_node;
    group_node->n_ranks = group_node->n_pids = group_node->n_tickets = entry->admitted;
    group_node->ranks = formation_buffer->ranks + formation->size;
    group_node->pids = formation_buffer->pids + formation->size;
    group_node->tickets = formation_buffer->tickets + formation->size;

    qsort(joining_ranks, entry->admitted, sizeof(*joining_ranks), compare_joining_ranks);
    for (size_t i = 0; i < entry->admitted; i++) {
        group_node->ranks[i] = joining_ranks[i]->rank;
        group_node->pids[i] = joining_ranks[i]->pid;
        group_node->tickets[i] = joining_ranks[i]->ticket;
        formation->completed = MIN(formation->completed, joining_ranks[i]->completed);
    }
    formation->n_group_nodes++;
    formation->size += (uint32_t)entry->admitted;
}

/* Numbers the survivors from 0 in their old order, and lists the lost ranks. */
static int renumber(struct formation_buffer *formation_buffer, const struct join_table *join_table)
{
    Pb__Formation *formation = &formation_buffer->formation;
    CLEANUP(free) uint32_t *new_ranks = calloc(join_table->size, sizeof(*new_ranks));
    formation->lost = calloc(join_table->size, sizeof(*formation->lost));
    if (!new_ranks || !formation->lost)
        return -ENOMEM;

    for (uint32_t rank = 0; rank < join_table->size; rank++) {
        new_ranks[rank] = rank - (uint32_t)formation->n_lost;
        if (join_table->presence[rank] != PRESENCE_HERE)
            formation->lost[formation->n_lost++] = rank;
    }
    for (uint32_t i = 0; i < formation->size; i++)
        formation_buffer->ranks[i] = new_ranks[formation_buffer->ranks[i]];
    return 0;
}

/* Nodes are sorted by their lowest rank, so that the same layout always reduces in the same order. */
int formation_buffer_fill(struct formation_buffer *formation_buffer, const struct join_table *join_table)
{
    Pb__Formation *formation = &formation_buffer->formation;
    const size_t most_group_nodes = HASH_COUNT(join_table->entries) + 1;

    pb__formation__init(formation);
    formation->group_nodes = calloc(most_group_nodes, sizeof(*formation->group_nodes));
    formation_buffer->group_nodes = calloc(most_group_nodes, sizeof(*formation_buffer->group_nodes));
    formation_buffer->ranks = calloc(join_table->admitted, sizeof(*formation_buffer->ranks));
    formation_buffer->pids = calloc(join_table->admitted, sizeof(*formation_buffer->pids));
    formation_buffer->tickets = calloc(join_table->admitted, sizeof(*formation_buffer->tickets));
    if (!formation->group_nodes || !formation_buffer->group_nodes || !formation_buffer->ranks ||
        !formation_buffer->pids || !formation_buffer->tickets)
        return -ENOMEM;

    formation->completed = UINT64_MAX;
    for (const struct entry *entry = join_table->entries; entry; entry = entry->hh.next)
        if (entry->admitted)
            add_group_node(formation_buffer, entry);
    qsort(formation->group_nodes, formation->n_group_nodes, sizeof(*formation->group_nodes),
          compare_group_nodes);

    randombytes_buf(&formation->generation, sizeof(formation->generation));
    randombytes_buf(&formation->salt, sizeof(formation->salt));
    formation->uid = (uint32_t)join_table->name.uid;
    formation->name = (char *)join_table->name.text;
    formation->shrinks = join_table->name.shrinks;
    return formation->shrinks ? renumber(formation_buffer, join_table) : 0;
}

void formation_buffer_cleanup(struct formation_buffer *formation_buffer)
{
    free(formation_buffer->formation.lost);
    free(formation_buffer->formation.group_nodes);
    free(formation_buffer->group_nodes);
    free(formation_buffer->ranks);
    free(formation_buffer->pids);
    free(formation_buffer->tickets);
}
