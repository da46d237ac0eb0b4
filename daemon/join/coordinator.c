/* The coordinator of a join: collects the nodes' offers and forms the group. */
#include "daemon/join/coordinator.h"

#include <errno.h>

#include "daemon/group/format.h"
#include "daemon/join/join_table.h"
#include "daemon/join/shrink.h"
#include "daemon/join/survivor_query.h"
#include "daemon/runtime/tuning.h"
#include "proto/base/limit.h"

#define SHRINK_SPENT_TIME (100 * MILLISECOND)

void refusal_send(struct peers *peers, uint32_t node, const struct group_name *name, uint64_t *tickets,
                  size_t count, Pb__Status status, const char *why)
{
    Pb__Refusal refusal = {PB_BASE(refusal),         .uid = (uint32_t)name->uid, .name = (char *)name->text,
                           .shrinks = name->shrinks, .tickets = tickets,         .n_tickets = count,
                           .status = status,         .error = (char *)why};
    peers_send(peers, node, NOTICE(REFUSAL, .refusal = &refusal));
}

static void refuse_ranks(const struct joins *joins, uint32_t node, const struct group_name *name,
                         Pb__JoiningRank *const *ranks, size_t count, Pb__Status status, const char *why)
{
    uint64_t tickets[MEMBERS_MAX];
    for (size_t i = 0; i < count; i++)
        tickets[i] = ranks[i]->ticket;
    if (count)
        refusal_send(joins->runtime->peers, node, name, tickets, count, status, why);
}

static void refuse_joining_rank(const struct joins *joins, const struct join_table *table,
                                const struct entry *entry, size_t index, Pb__Status status, const char *why)
{
    refuse_ranks(joins, entry->node, &table->name, &entry->offer->joining_ranks[index], 1, status, why);
}

/* Resets the table after its ranks have been formed into a group or refused. Survivors' tickets are
 * ignored only briefly: admitting one again just resends its Formation, which may have been lost. */
static void join_table_reset(const struct joins *joins, struct join_table *table)
{
    const int64_t spent =
        table->name.shrinks ? SHRINK_SPENT_TIME : joins->runtime->node_table->config->peer_timeout;
    join_table_clear(table, clock_now() + spent);
    survivor_query_free(TAKE(table->survivor_query));
}

static void refuse_admitted(const struct joins *joins, struct join_table *table, Pb__Status status,
                            const char *why)
{
    for (const struct entry *entry = table->entries; entry; entry = entry->hh.next)
        if (entry->admitted)
            refuse_ranks(joins, entry->node, &table->name, entry->offer->joining_ranks, entry->admitted,
                         status, why);
    join_table_reset(joins, table);
}

static const char *describe_no_memory(const struct joins *joins, char why[CAUSE_BYTES])
{
    snprintf(why, CAUSE_BYTES, CANNOT_SET_UP, joins->runtime->node_table->self.name, limit_explain(ENOMEM));
    return why;
}

static void refuse_for_no_memory(const struct joins *joins, struct join_table *table)
{
    char why[CAUSE_BYTES];
    refuse_admitted(joins, table, PB__STATUS__SYSTEM, describe_no_memory(joins, why));
}

/* Refuses every rank in an offer, for lack of memory. */
static void refuse_offer(const struct joins *joins, uint32_t node, const struct group_name *name,
                         const Pb__Offer *offer)
{
    char why[CAUSE_BYTES];
    refuse_ranks(joins, node, name, offer->joining_ranks, offer->n_joining_ranks, PB__STATUS__SYSTEM,
                 describe_no_memory(joins, why));
}

static void refuse_taken_rank(const struct joins *joins, const struct join_table *table,
                              const struct entry *entry, size_t index)
{
    const struct entry *held_at;
    const Pb__JoiningRank *holder =
        join_table_find(table, entry->offer->joining_ranks[index]->rank, &held_at);
    char why[CAUSE_BYTES];
    snprintf(why, sizeof(why), "that rank is taken, by pid %u on %s", holder->pid,
             held_at->offer->group_node->node);
    refuse_joining_rank(joins, table, entry, index, PB__STATUS__ARGUMENT, why);
}

/* There is no way to tell which size is right, so every rank present fails with the same message. */
static void refuse_sizes(const struct joins *joins, struct join_table *table, struct entry *odd_entry,
                         size_t index)
{
    const struct entry *entry;
    const Pb__JoiningRank *odd = odd_entry->offer->joining_ranks[index],
                          *earlier = join_table_find(table, UINT32_MAX, &entry);
    char why[2 * CAUSE_BYTES];
    snprintf(why, sizeof(why), "%s passed size %u, where %s passed size %u",
             rank_name(odd->rank, odd->pid, odd_entry->offer->group_node->node).text, odd->size,
             rank_name(earlier->rank, earlier->pid, entry->offer->group_node->node).text, earlier->size);

    odd_entry->admitted = odd_entry->offer->n_joining_ranks;
    refuse_admitted(joins, table, PB__STATUS__MISMATCH, why);
}

static void refuse_for_death(const struct joins *joins, struct join_table *table, struct entry *entry,
                             const Pb__JoiningRank *dead)
{
    char why[CAUSE_BYTES];
    describe_death_in_join(dead, entry->offer->group_node->node, why);
    entry->admitted = entry->offer->n_joining_ranks;
    refuse_admitted(joins, table, PB__STATUS__RANK_LOST, why);
}

static void refuse_expired(const struct joins *joins, struct join_table *table, struct entry *entry)
{
    char missing[CAUSE_BYTES], why[2 * CAUSE_BYTES] = "";
    const size_t before = entry->admitted;

    for (size_t i = before; i-- > 0;) {
        if (!entry->offer->joining_ranks[i]->expired)
            continue;
        if (!*why) {
            join_table_describe_missing(table, missing, sizeof(missing));
            snprintf(why, sizeof(why), "timed out with %u of %u ranks: %s", table->admitted, table->size,
                     missing);
        }
        join_table_evict(table, entry, i);
    }
    /* Evicted ranks follow the admitted ones in the offer. */
    refuse_ranks(joins, entry->node, &table->name, entry->offer->joining_ranks + entry->admitted,
                 before - entry->admitted, PB__STATUS__TIMEOUT, why);
}

#define SHRINK_FANOUT 8
#define OLD_NODES_RETRY_INTERVAL (100 * MILLISECOND)

static void send_formation(const struct joins *joins, const Pb__Formation *formation, size_t group_node)
{
    peers_send(joins->runtime->peers,
               node_table_find(joins->runtime->node_table, formation->group_nodes[group_node]->node),
               NOTICE(FORMED, .formed = (Pb__Formation *)formation));
}

/* Any node that has a shrink's Formation can report it to a later coordinator. So this node keeps a copy,
 * and sends it directly to several of the group's nodes and to every node whose ranks are left out. */
static void tell_survivors(const struct joins *joins, const struct survivor_query *query,
                           Pb__Formation *formation)
{
    shrink_note_successor(joins, formation);
    for (size_t group_node = 1; group_node < MIN(formation->n_group_nodes, SHRINK_FANOUT); group_node++)
        send_formation(joins, formation, group_node);
    survivor_query_notify_absent(query, NOTICE(FORMED, .formed = formation));
}

static void form(struct joins *joins, struct join_table *table)
{
    CLEANUP(formation_buffer) struct formation_buffer buffer = {0};
    if (formation_buffer_fill(&buffer, table) < 0)
        return refuse_for_no_memory(joins, table);

    Pb__Tuning tuning = tuning_for_nodes(joins->runtime->node_table->config, buffer.formation.group_nodes,
                                         buffer.formation.n_group_nodes);
    buffer.formation.tuning = &tuning;
    send_formation(joins, &buffer.formation, 0);
    if (table->survivor_query)
        tell_survivors(joins, table->survivor_query, &buffer.formation);
    join_table_reset(joins, table);
}

/* Sends OwnRank. The coordinator reports the loss of other nodes' ranks, but cannot report its own loss. So
 * the other nodes must know of its ranks in advance. */
static void send_own_rank(const struct joins *joins, const struct join_table *table, struct entry *offering)
{
    const struct entry *own = join_table_entry(table, joins->runtime->node_table->self.node);
    Pb__JoiningRank *lowest = own && own->admitted ? lowest_joining_rank(own->offer, own->admitted) : NULL;
    const uint64_t ticket = lowest ? lowest->ticket : 0;
    Pb__GroupNode group_node = PB__GROUP_NODE__INIT;
    group_node.node = (char *)joins->runtime->node_table->self.name;

    Pb__Offer own_rank = group_name_offer(&table->name, &group_node);
    own_rank.joining_ranks = &lowest;
    own_rank.n_joining_ranks = lowest != NULL;

    const bool concerns_all = offering == own;
    for (struct entry *entry = concerns_all ? table->entries : offering; entry;
         entry = concerns_all ? entry->hh.next : NULL) {
        if (entry != own && entry->admitted && entry->own_rank_ticket != ticket) {
            entry->own_rank_ticket = ticket;
            peers_send(joins->runtime->peers, entry->node, NOTICE(OWN_RANK, .own_rank = &own_rank));
        }
    }
}

/* Asks for the list of the failed group's nodes. Every node has it, so only one is asked at a time. */
static void ask_for_old_nodes(const struct joins *joins, struct join_table *table, uint32_t node)
{
    Pb__Offer wanted = group_name_offer(&table->name, NULL);
    if (clock_now() < table->old_nodes_due)
        return;
    table->old_nodes_due = clock_now() + OLD_NODES_RETRY_INTERVAL;
    peers_send(joins->runtime->peers, node, NOTICE(OLD_NODES_WANTED, .old_nodes_wanted = &wanted));
}

static void count_survivors(struct joins *joins, struct join_table *table, const struct entry *entry)
{
    if (!table->survivor_query && !table->admitted)
        return;
    if (!table->survivor_query && !entry->offer->n_old_nodes)
        return ask_for_old_nodes(joins, table, entry->node);

    if (!table->survivor_query)
        table->survivor_query = survivor_query_new(joins, table, entry->offer, form);
    if (table->survivor_query)
        survivor_query_review(table->survivor_query);
    else
        refuse_for_no_memory(joins, table);
}

static void admit_offer(struct joins *joins, struct join_table *table, struct entry *entry)
{
    const uint64_t spent = clock_now() < entry->spent_until ? entry->spent_ticket : 0;

    for (size_t i = 0; i < entry->offer->n_joining_ranks; i++) {
        const Pb__JoiningRank *rank = entry->offer->joining_ranks[i];
        /* Not in a shrink: its group may form just as the survivors' time is up, and a refusal could
         * overtake the Formation. */
        if (rank->ticket <= spent && rank->expired && !table->name.shrinks)
            refuse_joining_rank(joins, table, entry, i, PB__STATUS__TIMEOUT,
                                "timed out: every rank came, but not every node has set the group up");

        const int r = rank->ticket > spent ? join_table_admit(table, entry, i) : -EALREADY;
        if (r == 0 && rank->dead)
            return refuse_for_death(joins, table, entry, rank);
        if (r == -ERANGE)
            return refuse_sizes(joins, table, entry, i);
        if (r == -ENOMEM)
            return refuse_offer(joins, entry->node, &table->name, entry->offer);
        if (r == -EEXIST)
            refuse_taken_rank(joins, table, entry, i);
    }

    if (table->name.shrinks) {
        count_survivors(joins, table, entry);
    } else if (table->admitted && table->admitted == table->size) {
        form(joins, table);
    } else {
        refuse_expired(joins, table, entry);
        send_own_rank(joins, table, entry);
    }
}

static void join_table_free_if_empty(struct joins *joins, struct join_table *table)
{
    if (table->entries)
        return;
    if (table->hh.tbl)
        HASH_DEL(joins->join_tables, table);
    survivor_query_free(table->survivor_query);
    join_table_clear(table, 0);
    free(table);
}

static void withdraw(struct joins *joins, struct join_table *table, uint32_t node)
{
    struct entry *entry = join_table_entry(table, node);
    if (entry) {
        join_table_replace(table, entry, NULL);
        peers_unwatch(joins->runtime->peers, node);
        HASH_DEL(table->entries, entry);
        free(entry);
    }
    join_table_free_if_empty(joins, table);
}

static struct join_table *join_table_get(struct joins *joins, const struct group_name *name)
{
    struct join_table *table;
    HASH_FIND(hh, joins->join_tables, name, sizeof(*name), table);
    if (table || !(table = calloc(1, sizeof(*table))))
        return table;
    table->name = *name;
    HASH_ADD(hh, joins->join_tables, name, sizeof(*name), table);
    if (table->hh.tbl)
        return table;
    free(table);
    return NULL;
}

static struct entry *entry_get(struct joins *joins, struct join_table *table, uint32_t node)
{
    struct entry *entry = join_table_entry(table, node);
    if (entry || !(entry = calloc(1, sizeof(*entry))))
        return entry;

    entry->node = node;
    HASH_ADD(hh, table->entries, node, sizeof(node), entry);
    if (!entry->hh.tbl) {
        free(entry);
        return NULL;
    }
    peers_watch(joins->runtime->peers, node);
    return entry;
}

static bool offer_is_valid(const struct joins *joins, uint32_t node, const Pb__Offer *offer)
{
    if (!offer->group_node || offer->n_joining_ranks > MEMBERS_MAX ||
        node_table_find(joins->runtime->node_table, offer->group_node->node) != node)
        return false;
    for (size_t i = 0; i < offer->n_joining_ranks; i++)
        if (offer->joining_ranks[i]->size > GROUP_SIZE_MAX ||
            offer->joining_ranks[i]->rank >= offer->joining_ranks[i]->size)
            return false;
    return true;
}

void coordinator_take_offer(struct joins *joins, uint32_t node, Pb__Notice **notice)
{
    const Pb__Offer *offer = (*notice)->offer;
    const struct group_name name = group_name_of(offer->uid, offer->name, offer->shrinks);
    if (!offer_is_valid(joins, node, offer))
        return;

    struct join_table *table = join_table_get(joins, &name);
    struct entry *entry = table && offer->n_joining_ranks ? entry_get(joins, table, node) : NULL;
    if (!entry) {
        refuse_offer(joins, node, &name, offer);
        if (table)
            withdraw(joins, table, node);
        return;
    }
    join_table_replace(table, entry, TAKE(*notice));
    admit_offer(joins, table, entry);
}

static bool has_ticket(const Pb__GroupNode *group_node, uint64_t ticket)
{
    for (size_t i = 0; i < group_node->n_tickets; i++)
        if (group_node->tickets[i] == ticket)
            return true;
    return false;
}

/* Evicts the entry's ranks whose tickets are in `group_node`. Returns true if there were any. */
static bool evict_group_node(struct join_table *table, struct entry *entry, const Pb__GroupNode *group_node)
{
    const size_t before = entry->admitted;
    for (size_t i = before; i-- > 0 && entry->offer->group_node->incarnation == group_node->incarnation;)
        if (has_ticket(group_node, entry->offer->joining_ranks[i]->ticket))
            join_table_evict(table, entry, i);
    return entry->admitted < before;
}

/* Forwards the Formation of a shrink that has already completed. It goes to the first few nodes in it,
 * which pass it to the rest. Nodes with ranks that are not in it get a copy to keep, and those ranks are
 * refused. */
static void pass_successor_on(const struct joins *joins, struct join_table *table, Pb__Formation *successor)
{
    for (size_t group_node = 0, told = 0; group_node < successor->n_group_nodes; group_node++) {
        struct entry *entry = join_table_entry(
            table, node_table_find(joins->runtime->node_table, successor->group_nodes[group_node]->node));
        if (entry && evict_group_node(table, entry, successor->group_nodes[group_node]) &&
            told++ < SHRINK_FANOUT)
            send_formation(joins, successor, group_node);
    }
    for (const struct entry *entry = table->entries; entry; entry = entry->hh.next)
        if (entry->admitted)
            peers_send(joins->runtime->peers, entry->node, NOTICE(FORMED, .formed = successor));
    refuse_admitted(
        joins, table, PB__STATUS__TIMEOUT,
        "the other survivors have gone on without it, since it came too late or could not be reached");
}

void coordinator_take_survivor_count(struct joins *joins, uint32_t node, const Pb__SurvivorCount *count)
{
    for (struct join_table *table = joins->join_tables; table; table = table->hh.next) {
        if (!table->survivor_query || table->name.shrinks != count->generation)
            continue;
        if (count->successor)
            pass_successor_on(joins, table, count->successor);
        else
            survivor_query_take(table->survivor_query, node, count);
    }
}

void coordinator_lose_node(struct joins *joins, uint32_t node, const char *why, int64_t until)
{
    struct join_table *table, *next;
    HASH_ITER(hh, joins->join_tables, table, next) {
        struct entry *entry = join_table_entry(table, node);
        if (table->survivor_query) {
            survivor_query_lose_node(table->survivor_query, node, until);
        } else if (entry && entry->admitted && !table->name.shrinks) {
            char cause[CAUSE_BYTES];
            describe_lost_joining_ranks(joins->runtime->node_table, entry->offer, entry->admitted, why,
                                        cause);
            join_table_replace(table, entry, NULL);
            refuse_admitted(joins, table, PB__STATUS__RANK_LOST, cause);
        }
        withdraw(joins, table, node);
    }
}

/* A Formation may have been lost on its way to that node, so the ranks that still wait are admitted again. */
void coordinator_find_node(struct joins *joins, uint32_t node)
{
    struct join_table *table, *next;
    HASH_ITER(hh, joins->join_tables, table, next) {
        if (table->survivor_query)
            survivor_query_find_node(table->survivor_query, node);
        if (!join_table_entry(table, node))
            continue;
        for (struct entry *entry = table->entries; entry; entry = entry->hh.next)
            entry->spent_until = 0;
        withdraw(joins, table, node);
    }
}

void coordinator_free(struct joins *joins)
{
    while (joins->join_tables)
        withdraw(joins, joins->join_tables, joins->join_tables->entries->node);
}
