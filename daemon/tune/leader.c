/* The leader's side of the tune protocol. */
#include "daemon/tune/leader.h"

#include <sodium.h>
#include <stdarg.h>

#include "daemon/config/file/load.h"
#include "daemon/runtime/tuning.h"
#include "daemon/tune/comparison.h"
#include "daemon/tune/trial.h"
#include "proto/base/clock.h"

enum node_state {
    NODE_STATE_OUT,
    NODE_STATE_AWAITED, /* it owes a report */
    NODE_STATE_READY,
};

struct tune_leader {
    struct client *client;
    uint64_t tune;
    uint32_t request_id; /* of the request that awaits a reply, or 0 */
    uint32_t size; /* the number of nodes wanted */
    uint32_t tried; /* node indexes considered so far, starting from this node's */
    uint32_t awaited;
    bool needs_all, enlisted;
    uint32_t asked; /* how many of those were listed, and so were sent Enlist */
    char failure[2 * CAUSE_BYTES]; /* "" while the tune goes on */
    enum node_state node_states[]; /* of each node in the node table */
};

static uint32_t node_at_offset(const struct tune_leader *leader, uint32_t distance)
{
    const struct node_table *table = leader->client->runtime->node_table;
    return (table->self.node + distance) % node_table_count(table);
}

static void await(struct tune_leader *leader, uint32_t node)
{
    leader->node_states[node] = NODE_STATE_AWAITED;
    leader->awaited++;
}

static void drop(struct tune_leader *leader, uint32_t node)
{
    leader->awaited -= leader->node_states[node] == NODE_STATE_AWAITED;
    leader->node_states[node] = NODE_STATE_OUT;
    peers_unwatch(leader->client->runtime->peers, node);
}

static void dismiss_all(struct tune_leader *leader)
{
    for (uint32_t distance = 0; distance < leader->tried; distance++) {
        const uint32_t node = node_at_offset(leader, distance);
        if (leader->node_states[node] != NODE_STATE_OUT) {
            peers_send(leader->client->runtime->peers, node, NOTICE(DISMISS, .dismiss = leader->tune));
            drop(leader, node);
        }
    }
}

/* Fails the tune. If no request is waiting for a reply, the next request gets the error. */
PRINTF(2) static void fail_tune(struct tune_leader *leader, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(leader->failure, sizeof(leader->failure), format, arguments);
    va_end(arguments);

    dismiss_all(leader);
    client_refuse(leader->client, leader->request_id, PB__STATUS__ABORTED, "%s", leader->failure);
    leader->request_id = 0;
}

static void reply_with(struct tune_leader *leader, Pb__Reply *reply)
{
    client_reply(leader->client, leader->request_id, reply, -1);
    leader->request_id = 0;
}

static void enlist_next(struct tune_leader *leader)
{
    const struct node_table *table = leader->client->runtime->node_table;
    uint32_t node;
    do
        node = node_at_offset(leader, leader->tried++);
    while (!node_table_lists(table, node));
    leader->asked++;
    await(leader, node);
    peers_watch(leader->client->runtime->peers, node);
    peers_send(leader->client->runtime->peers, node, NOTICE(ENLIST, .enlist = leader->tune));
}

static bool is_tuned(const Pb__Tuning *own)
{
    CLEANUP(config_free) struct config *empty = NULL;
    char error[CONFIG_ERROR_BYTES];
    if (own->n_rules || config_load("/dev/null", &empty, error) < 0)
        return true;

    const Pb__Tuning *usual = &empty->tuning;
    return own->latency != usual->latency || own->overhead != usual->overhead ||
           own->bandwidth != usual->bandwidth || own->memory_bandwidth != usual->memory_bandwidth ||
           own->rendezvous_bandwidth != usual->rendezvous_bandwidth || own->radix != usual->radix ||
           own->avg_before != usual->avg_before;
}

static void reply_with_nodes(struct tune_leader *leader)
{
    const struct node_table *table = leader->client->runtime->node_table;
    CLEANUP(free) char **names = calloc(leader->size, sizeof(*names));
    if (!names)
        return fail_tune(leader, "the daemon is out of memory");

    Pb__Tuning tuning = tuning_for_own_kind(leader->client->runtime);
    tuning.n_rules = 0;
    Pb__TuneNodes reserved = PB__TUNE_NODES__INIT;
    reserved.nodes = names;
    reserved.tuning = &tuning;
    reserved.tuned = is_tuned(&table->config->tuning);
    for (uint32_t distance = 0; distance < leader->tried; distance++)
        if (leader->node_states[node_at_offset(leader, distance)] == NODE_STATE_READY)
            names[reserved.n_nodes++] = (char *)node_table_name(table, node_at_offset(leader, distance));
    leader->enlisted = true;
    reply_with(leader, REPLY(TUNE, .tune = &reserved));
}

void answer_tune(struct tuner *tuner, struct client *client, const Pb__Request *request)
{
    const uint32_t nodes = node_table_listed_count(tuner->runtime->node_table),
                   size = request->tune->nodes ?: nodes;

    if (!client_may_see(client, geteuid()))
        return client_refuse(client, request->id, PB__STATUS__DENIED,
                             "only root, the admin_group or the daemon's own user may tune");
    if (nodes == 1)
        return client_refuse(
            client, request->id, PB__STATUS__ABORTED,
            "there is nothing to tune on a single node; list the cluster's nodes in colld.conf");
    if (size < 2 || size > nodes)
        return client_refuse(client, request->id, PB__STATUS__ARGUMENT,
                             "a tune of this cluster takes 2 to %u nodes, not %u", nodes, size);
    if (tuner->tune_leader)
        return client_refuse(client, request->id, PB__STATUS__LIMIT,
                             "another tune is running here, as pid %d",
                             tuner->tune_leader->client->credentials.pid);

    struct tune_leader *leader = tuner->tune_leader = calloc(
        1, sizeof(*leader) + node_table_count(tuner->runtime->node_table) * sizeof(*leader->node_states));
    if (!leader)
        return client_refuse_for_memory(client, request->id);
    leader->client = client;
    leader->request_id = request->id;
    leader->size = size;
    leader->needs_all = !request->tune->nodes;
    randombytes_buf(&leader->tune, sizeof(leader->tune));
    while (leader->asked < size)
        enlist_next(leader);
}

/* Validates a request. Returns the leader and fills `trial`, or replies with an error and returns NULL. */
static struct tune_leader *accept_query(struct tuner *tuner, struct client *client, uint32_t id,
                                        const Pb__TrialQuery *query, Pb__Trial *trial)
{
    struct tune_leader *leader = tuner->tune_leader;
    if (!leader || leader->client != client || leader->awaited) {
        client_refuse(client, id, PB__STATUS__ARGUMENT, "this needs a tune that has answered every request");
        return NULL;
    }

    pb__trial__init(trial);
    trial->tune = leader->tune;
    trial->ranks = query->alone ? 1 : leader->size;
    trial->collective = query->collective;
    trial->size = query->size;
    trial->tuning = query->tuning;
    trial->duration = query->duration;
    if (*leader->failure) {
        client_refuse(client, id, PB__STATUS__ABORTED, "%s", leader->failure);
        return NULL;
    }
    if (!trial_is_valid(trial)) {
        client_refuse(client, id, PB__STATUS__ARGUMENT, "the daemon cannot measure such a call");
        return NULL;
    }
    leader->request_id = id;
    return leader;
}

void answer_trial(struct tuner *tuner, struct client *client, const Pb__Request *request)
{
    Pb__Trial trial;
    struct tune_leader *leader = accept_query(tuner, client, request->id, request->trial, &trial);
    if (!leader)
        return;

    for (uint32_t distance = 0; trial.rank < trial.ranks; distance++) {
        const uint32_t node = node_at_offset(leader, distance);
        if (leader->node_states[node] == NODE_STATE_READY) {
            await(leader, node);
            peers_send(client->runtime->peers, node, NOTICE(TRIAL, .trial = &trial));
            trial.rank++;
        }
    }
}

void answer_prediction(struct tuner *tuner, struct client *client, const Pb__Request *request)
{
    Pb__Trial trial;
    struct tune_leader *leader = accept_query(tuner, client, request->id, request->prediction, &trial);
    if (!leader)
        return;

    const struct call_size sizes = call_size_uniform(trial.collective, leader->size, 1, trial.size);
    struct comparison comparison;
    comparison_make(&comparison, trial.tuning, &sizes, NULL);

    Pb__Prediction prediction = PB__PREDICTION__INIT;
    prediction.choice = &comparison.taken;
    prediction.candidates = comparison.ranking;
    prediction.n_candidates = comparison.count;
    prediction.agreement_radix = agreement_radix(trial.tuning, leader->size);
    reply_with(leader, REPLY(PREDICTION, .prediction = &prediction));
}

/* All ranks of a trial report the same time, so the last report is used. */
void tune_leader_take_report(struct tuner *tuner, uint32_t node, const Pb__Report *report)
{
    struct tune_leader *leader = tuner->tune_leader;
    if (!leader || leader->tune != report->tune || leader->node_states[node] != NODE_STATE_AWAITED)
        return;
    if (*report->error)
        return fail_tune(leader, "node %s cannot %s: %s", node_table_name(tuner->runtime->node_table, node),
                         leader->enlisted ? "go on" : "take part", report->error);

    leader->node_states[node] = NODE_STATE_READY;
    if (--leader->awaited)
        return;
    if (!leader->enlisted)
        return reply_with_nodes(leader);

    Pb__Timing timing = PB__TIMING__INIT;
    timing.calls = MAX(report->calls, 1);
    timing.seconds = (double)report->nanoseconds / SECOND / (double)timing.calls;
    reply_with(leader, REPLY(TRIAL, .trial = &timing));
}

void tune_leader_lose_node(struct tuner *tuner, uint32_t node, const char *why)
{
    struct tune_leader *leader = tuner->tune_leader;
    if (!leader || leader->node_states[node] == NODE_STATE_OUT)
        return;

    const char *name = node_table_name(tuner->runtime->node_table, node);
    drop(leader, node);
    if (leader->enlisted)
        fail_tune(leader, "node %s was lost during the tune: %s", name, why);
    else if (leader->needs_all)
        fail_tune(leader, "node %s is unreachable: %s; --nodes N tunes with those that answer", name, why);
    else if (leader->asked == node_table_listed_count(tuner->runtime->node_table))
        fail_tune(leader, "fewer than %u nodes answer; node %s is unreachable: %s", leader->size, name, why);
    else
        enlist_next(leader);
}

void tune_leader_lose_client(struct tuner *tuner, const struct client *client)
{
    struct tune_leader *leader = tuner->tune_leader;
    if (leader && leader->client == client) {
        dismiss_all(leader);
        free(TAKE(tuner->tune_leader));
    }
}
