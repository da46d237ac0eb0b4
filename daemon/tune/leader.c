/* The daemon that collctl tune talks to. */
#include "daemon/tune/leader.h"

#include <sodium.h>
#include <stdarg.h>

#include "daemon/config/file/load.h"
#include "daemon/tune/comparison.h"
#include "daemon/tune/trial.h"
#include "proto/base/clock.h"

enum node_state {
    NODE_STATE_OUT,
    NODE_STATE_AWAITED, /* it owes a report */
    NODE_STATE_READY,
};

struct tune_leader {
    struct tuner *tuner;
    struct client *client;
    uint64_t tune;
    uint32_t request_id; /* that is yet to be answered, or 0 */
    uint32_t size; /* of the squad */
    uint32_t tried; /* nodes that have been asked to enlist, counting on from this one */
    uint32_t awaited;
    bool needs_all, enlisted;
    uint32_t asked; /* of those tried, the ones that are listed */
    char failure[2 * CAUSE_BYTES]; /* "" while the tune goes on */
    enum node_state node_states[]; /* of each node in the node table */
};

static uint32_t node_onward(const struct tune_leader *tune_leader, uint32_t distance)
{
    const struct node_table *node_table = tune_leader->client->runtime->node_table;
    return (node_table->self.node + distance) % node_table_count(node_table);
}

static void send_tune(const struct tune_leader *tune_leader, uint32_t node, Pb__Notice__KindCase kind)
{
    Pb__Notice notice = PB__NOTICE__INIT;
    notice.kind_case = kind;
    notice.enlist = tune_leader->tune; /* in a union with `dismiss` */
    peers_send(tune_leader->client->runtime->peers, node, &notice);
}

static void await(struct tune_leader *tune_leader, uint32_t node)
{
    tune_leader->node_states[node] = NODE_STATE_AWAITED;
    tune_leader->awaited++;
}

static void drop(struct tune_leader *tune_leader, uint32_t node)
{
    tune_leader->awaited -= tune_leader->node_states[node] == NODE_STATE_AWAITED;
    tune_leader->node_states[node] = NODE_STATE_OUT;
    peers_unwatch(tune_leader->client->runtime->peers, node);
}

static void dismiss_all(struct tune_leader *tune_leader)
{
    for (uint32_t distance = 0; distance < tune_leader->tried; distance++) {
        const uint32_t node = node_onward(tune_leader, distance);
        if (tune_leader->node_states[node] != NODE_STATE_OUT) {
            send_tune(tune_leader, node, PB__NOTICE__KIND_DISMISS);
            drop(tune_leader, node);
        }
    }
}

/* If no request is waiting, the next one hears of it. */
PRINTF(2) static void give_up(struct tune_leader *tune_leader, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(tune_leader->failure, sizeof(tune_leader->failure), format, arguments);
    va_end(arguments);

    dismiss_all(tune_leader);
    client_refuse(tune_leader->client, tune_leader->request_id, PB__STATUS__ABORTED, "%s",
                  tune_leader->failure);
    tune_leader->request_id = 0;
}

static void reply_with(struct tune_leader *tune_leader, Pb__Reply__KindCase kind, void *body)
{
    Pb__Reply reply = PB__REPLY__INIT;
    reply.kind_case = kind;
    reply.status = body; /* in a union with the other kinds */
    client_reply(tune_leader->client, tune_leader->request_id, &reply, -1);
    tune_leader->request_id = 0;
}

static void enlist_next(struct tune_leader *tune_leader)
{
    const struct node_table *node_table = tune_leader->client->runtime->node_table;
    uint32_t node;
    do
        node = node_onward(tune_leader, tune_leader->tried++);
    while (!node_table_lists(node_table, node));
    tune_leader->asked++;
    await(tune_leader, node);
    peers_watch(tune_leader->client->runtime->peers, node);
    send_tune(tune_leader, node, PB__NOTICE__KIND_ENLIST);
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

static void present_squad(struct tune_leader *tune_leader)
{
    const struct node_table *node_table = tune_leader->client->runtime->node_table;
    CLEANUP(free) char **names = calloc(tune_leader->size, sizeof(*names));
    if (!names)
        return give_up(tune_leader, "the daemon is out of memory");

    Pb__Tuning tuning = node_table->config->tuning;
    tuning.n_rules = 0;
    Pb__Squad squad = PB__SQUAD__INIT;
    squad.nodes = names;
    squad.tuning = &tuning;
    squad.tuned = is_tuned(&node_table->config->tuning);
    for (uint32_t distance = 0; distance < tune_leader->tried; distance++)
        if (tune_leader->node_states[node_onward(tune_leader, distance)] == NODE_STATE_READY)
            names[squad.n_nodes++] = (char *)node_table_name(node_table, node_onward(tune_leader, distance));
    tune_leader->enlisted = true;
    reply_with(tune_leader, PB__REPLY__KIND_TUNE, &squad);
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

    struct tune_leader *tune_leader = tuner->tune_leader =
        calloc(1, sizeof(*tune_leader) +
                      node_table_count(tuner->runtime->node_table) * sizeof(*tune_leader->node_states));
    if (!tune_leader)
        return client_refuse_for_memory(client, request->id);
    tune_leader->tuner = tuner;
    tune_leader->client = client;
    tune_leader->request_id = request->id;
    tune_leader->size = size;
    tune_leader->needs_all = !request->tune->nodes;
    randombytes_buf(&tune_leader->tune, sizeof(tune_leader->tune));
    while (tune_leader->asked < size)
        enlist_next(tune_leader);
}

/* Returns the client's tune leader and sets `trial`, or refuses the request. */
static struct tune_leader *admit(struct tuner *tuner, struct client *client, uint32_t id,
                                 const Pb__TrialQuery *query, Pb__Trial *trial)
{
    struct tune_leader *tune_leader = tuner->tune_leader;
    if (!tune_leader || tune_leader->client != client || tune_leader->awaited) {
        client_refuse(client, id, PB__STATUS__ARGUMENT, "this needs a tune that has answered every request");
        return NULL;
    }

    pb__trial__init(trial);
    trial->tune = tune_leader->tune;
    trial->ranks = query->alone ? 1 : tune_leader->size;
    trial->collective = query->collective;
    trial->size = query->size;
    trial->tuning = query->tuning;
    trial->duration = query->duration;
    if (*tune_leader->failure) {
        client_refuse(client, id, PB__STATUS__ABORTED, "%s", tune_leader->failure);
        return NULL;
    }
    if (!trial_is_valid(trial)) {
        client_refuse(client, id, PB__STATUS__ARGUMENT, "the daemon cannot measure such a call");
        return NULL;
    }
    tune_leader->request_id = id;
    return tune_leader;
}

void answer_trial(struct tuner *tuner, struct client *client, const Pb__Request *request)
{
    Pb__Trial trial;
    struct tune_leader *tune_leader = admit(tuner, client, request->id, request->trial, &trial);
    if (!tune_leader)
        return;

    for (uint32_t distance = 0; trial.rank < trial.ranks; distance++) {
        const uint32_t node = node_onward(tune_leader, distance);
        if (tune_leader->node_states[node] == NODE_STATE_READY) {
            await(tune_leader, node);
            peers_send(client->runtime->peers, node, NOTICE(TRIAL, .trial = &trial));
            trial.rank++;
        }
    }
}

void answer_forecast(struct tuner *tuner, struct client *client, const Pb__Request *request)
{
    Pb__Trial trial;
    struct tune_leader *tune_leader = admit(tuner, client, request->id, request->forecast, &trial);
    if (!tune_leader)
        return;

    const struct demand demand = demand_even(trial.collective, tune_leader->size, 1, trial.size);
    struct comparison comparison;
    comparison_make(&comparison, trial.tuning, &demand, NULL);

    Pb__Forecast forecast = PB__FORECAST__INIT;
    forecast.choice = &comparison.taken;
    forecast.candidates = comparison.ranking;
    forecast.n_candidates = comparison.count;
    forecast.agreement_radix = agreement_radix(trial.tuning, tune_leader->size);
    reply_with(tune_leader, PB__REPLY__KIND_FORECAST, &forecast);
}

/* A trial's ranks all report the same time. */
void tune_leader_take_report(struct tuner *tuner, uint32_t node, const Pb__Report *report)
{
    struct tune_leader *tune_leader = tuner->tune_leader;
    if (!tune_leader || tune_leader->tune != report->tune ||
        tune_leader->node_states[node] != NODE_STATE_AWAITED)
        return;
    if (*report->error)
        return give_up(tune_leader, "node %s cannot %s: %s",
                       node_table_name(tuner->runtime->node_table, node),
                       tune_leader->enlisted ? "go on" : "take part", report->error);

    tune_leader->node_states[node] = NODE_STATE_READY;
    if (--tune_leader->awaited)
        return;
    if (!tune_leader->enlisted)
        return present_squad(tune_leader);

    Pb__Timing timing = PB__TIMING__INIT;
    timing.calls = MAX(report->calls, 1);
    timing.seconds = (double)report->nanoseconds / SECOND / (double)timing.calls;
    reply_with(tune_leader, PB__REPLY__KIND_TRIAL, &timing);
}

void tune_leader_lose_node(struct tuner *tuner, uint32_t node, const char *why)
{
    struct tune_leader *tune_leader = tuner->tune_leader;
    if (!tune_leader || tune_leader->node_states[node] == NODE_STATE_OUT)
        return;

    const char *name = node_table_name(tuner->runtime->node_table, node);
    drop(tune_leader, node);
    if (tune_leader->enlisted)
        give_up(tune_leader, "node %s was lost during the tune: %s", name, why);
    else if (tune_leader->needs_all)
        give_up(tune_leader, "node %s is unreachable: %s; --nodes N tunes with those that answer", name, why);
    else if (tune_leader->asked == node_table_listed_count(tuner->runtime->node_table))
        give_up(tune_leader, "fewer than %u nodes answer; node %s is unreachable: %s", tune_leader->size,
                name, why);
    else
        enlist_next(tune_leader);
}

void tune_leader_lose_client(struct tuner *tuner, const struct client *client)
{
    struct tune_leader *tune_leader = tuner->tune_leader;
    if (tune_leader && tune_leader->client == client) {
        dismiss_all(tune_leader);
        tune_leader_free(tune_leader);
    }
}

void tune_leader_free(struct tune_leader *tune_leader)
{
    if (tune_leader)
        tune_leader->tuner->tune_leader = NULL;
    free(tune_leader);
}
