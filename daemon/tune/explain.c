/* Replies to "collctl explain". Any local user may ask, so the call's size is checked before any work. */
#include "daemon/tune/explain.h"

#include <string.h>

#include "daemon/runtime/tuning.h"
#include "daemon/tune/schedule_listing.h"
#include "proto/shm/layout.h"

/* One request, with its defaults filled in. */
struct explain_query {
    struct client *client;
    uint32_t id;
    const Pb__Tuning *tuning;
    Pb__CallQuery call;
    struct call_size sizes;
    const struct algorithm *wanted;
};

/* Replies with an error, and evaluates to false. */
#define REFUSE(query, ...) \
    (client_refuse((query)->client, (query)->id, PB__STATUS__ARGUMENT, __VA_ARGS__), false)

static bool check_call(struct explain_query *query)
{
    Pb__CallQuery *call = &query->call;

    if (call->collective >= COLLECTIVE_COUNT)
        return REFUSE(query, "the daemon (colld %s) does not know this collective", COLLD_VERSION);
    if (call->nodes > NODES_MAX)
        return REFUSE(query, "a cluster has at most %d nodes, not %u", NODES_MAX, call->nodes);
    if (!call->ranks_per_node || call->ranks_per_node > GROUP_SIZE_MAX / call->nodes)
        return REFUSE(query, "a group has 1 to %d ranks, not %u on each of %u nodes", GROUP_SIZE_MAX,
                      call->ranks_per_node, call->nodes);
    if (call->size > CALL_BYTES_MAX)
        return REFUSE(query, "only calls of up to 1T can be explained");
    if (MAX(call->node, call->root) >= call->nodes)
        return REFUSE(query,
                      "there is no node %u among %u, which count from 0; --nodes says how many there are",
                      MAX(call->node, call->root), call->nodes);

    if (!collective_has_data(call->collective))
        call->size = 0;
    query->sizes = call_size_uniform(call->collective, call->nodes, call->ranks_per_node, call->size);
    return true;
}

static bool refuse_algorithm(const struct explain_query *query)
{
    const Pb__CallQuery *call = &query->call;
    char names[256] = "";

    for (const struct algorithm *const *algorithm = algorithms; *algorithm; algorithm++) {
        const size_t used = strlen(names);
        if (algorithm_serves(*algorithm, call->collective))
            snprintf(names + used, sizeof(names) - used, "%s%s", used ? ", " : "", (*algorithm)->name);
    }
    return REFUSE(query, "%s has no algorithm \"%.128s\"; it has %s", collective_name(call->collective),
                  call->algorithm, names);
}

static bool check_algorithm(struct explain_query *query)
{
    const Pb__CallQuery *call = &query->call;
    if (!*call->algorithm)
        return true;

    query->wanted = algorithm_find(call->collective, call->algorithm);
    if (!query->wanted)
        return refuse_algorithm(query);
    if (call->nodes > 1 && !choose_for_algorithm(query->tuning, &query->sizes, query->wanted).algorithm)
        return REFUSE(query, "%s cannot carry this much: %s", query->wanted->name, query->wanted->summary);
    return true;
}

static Pb__Explanation describe_call(const Pb__CallQuery *call)
{
    const struct collective_info *collective = &collectives[call->collective];
    Pb__Explanation explanation = PB__EXPLANATION__INIT;

    explanation.collective = (char *)collective->name;
    explanation.size = call->size;
    explanation.nodes = call->nodes;
    explanation.ranks_per_node = call->ranks_per_node;
    explanation.node = call->node;
    if (collective_is_rooted(call->collective)) {
        explanation.rooted_case = PB__EXPLANATION__ROOTED_ROOT;
        explanation.root = call->root;
    }
    return explanation;
}

static void explain_one_node(const struct explain_query *query)
{
    Pb__Explanation explanation = describe_call(&query->call);
    explanation.choice = &(Pb__Plan)PB__PLAN__INIT;
    explanation.reason = "on one node there is no exchange, and so no algorithm; try --nodes 2";
    client_reply(query->client, query->id, REPLY(EXPLAIN, .explain = &explanation), -1);
}

static void explain_exchange(const struct explain_query *query)
{
    struct comparison comparison;
    comparison_make(&comparison, query->tuning, &query->sizes, query->wanted);

    CLEANUP(free) struct listing *listing = calloc(1, sizeof(*listing));
    if (!listing || listing_make(listing, &query->call, &query->sizes, &comparison.choice) < 0)
        return client_refuse_for_memory(query->client, query->id);

    Pb__Explanation explanation = describe_call(&query->call);
    explanation.choice = &comparison.taken;
    explanation.reason = comparison.reason;
    explanation.rule = (char *)(comparison.choice.rule ?: "");
    explanation.candidates = comparison.ranking;
    explanation.n_candidates = comparison.count;
    explanation.agreement_radix = agreement_radix(query->tuning, query->call.nodes);
    explanation.steps = listing->steps;
    explanation.n_steps = listing->count;
    explanation.steps_left_out = listing->left_out;
    client_reply(query->client, query->id, REPLY(EXPLAIN, .explain = &explanation), -1);
}

void answer_explain(struct client *client, const Pb__Request *request)
{
    const struct node_table *table = client->runtime->node_table;
    const Pb__Tuning tuning = tuning_for_own_kind(client->runtime);
    struct explain_query query = {client, request->id, &tuning, .call = *request->explain};

    if (!query.call.nodes)
        query.call.nodes = node_table_listed_count(table);
    if (!check_call(&query) || !check_algorithm(&query))
        return;
    if (query.call.nodes == 1)
        explain_one_node(&query);
    else
        explain_exchange(&query);
}
