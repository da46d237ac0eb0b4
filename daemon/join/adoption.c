/* Adopts a Formation that names an earlier daemon of this node. */
#include "daemon/join/adoption.h"

#include "daemon/group/neighbours.h"
#include "daemon/join/channel_join.h"
#include "daemon/join/local_join.h"

static Pb__GroupNode *find_predecessor(const struct node_table *table, const Pb__Formation *formation)
{
    for (size_t i = 0; i < formation->n_group_nodes; i++) {
        Pb__GroupNode *own = formation->group_nodes[i];
        if (strcmp(own->node, table->self.name) == 0)
            return own->incarnation != table->incarnation && own->n_pids == own->n_ranks &&
                           own->n_tickets == own->n_ranks
                       ? own
                       : NULL;
    }
    return NULL;
}

static const struct joining_rank *find_waiting(const struct local_join *join, uint32_t rank, uint32_t pid)
{
    const struct joining_rank *waiting = join ? join->ranks : NULL;
    while (waiting && (waiting->message.rank != rank || waiting->message.pid != pid))
        waiting = waiting->next;
    return waiting;
}

static bool is_connected(const struct clients *clients, uint32_t uid, uint32_t pid)
{
    const struct client *client = clients->list;
    while (client &&
           (client->credentials.uid != uid || (uint32_t)client->credentials.pid != pid || !client->fd_bundle))
        client = client->next;
    return client != NULL;
}

/* A rank that does not wait gets a ticket that none has, and so counts as dead. Returns false if such a rank
 * is still connected. */
static bool replace_tickets(const struct joins *joins, const Pb__Formation *formation, Pb__GroupNode *own,
                            const struct local_join *join)
{
    for (size_t i = 0; i < own->n_ranks; i++) {
        const struct joining_rank *waiting = find_waiting(join, own->ranks[i], own->pids[i]);
        if (!waiting && !formation->channel && is_connected(joins->clients, formation->uid, own->pids[i]))
            return false;
        own->tickets[i] = waiting ? waiting->message.ticket : 0;
    }
    return true;
}

enum adoption formation_adopt(struct joins *joins, Pb__Formation *formation, uint32_t neighbour)
{
    const struct runtime *runtime = joins->runtime;
    const struct group_name name = group_name_of(formation->uid, formation->name, formation->shrinks);
    Pb__GroupNode *own = find_predecessor(runtime->node_table, formation);
    if (!own || !store_is_open(runtime->store) || tombstone_exists(joins->groups, formation->generation))
        return ADOPTION_NEEDLESS;
    if (neighbour == NODE_UNKNOWN && !formation->shrinks)
        return ADOPTION_DEFERRED;

    for (size_t i = 0; formation->channel && i < own->n_ranks; i++)
        channel_join_reenter(joins, formation->channel, own->ranks[i]);
    const struct local_join *join = local_join_find(joins, &name);
    if (!replace_tickets(joins, formation, own, join))
        return ADOPTION_DEFERRED;

    const Pb__Worker *worker = engine_worker_message(runtime->engine_pool.engines[join ? join->worker : 0]);
    return group_node_set_daemon(own, runtime->node_table->incarnation, worker) ? ADOPTION_DONE
                                                                                : ADOPTION_DEFERRED;
}
