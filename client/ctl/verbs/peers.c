/* collctl peers: the other nodes, and the data endpoints to them. */
#include "client/ctl/common/nodes.h"

static const struct column peer_columns[] = {
    {"node", "NODE", .format = FORMAT_TEXT},
    {"address", "ADDRESS", .format = FORMAT_TEXT},
    {"state", "STATE", .format = FORMAT_STATE},
    {"data", "DATA", .format = FORMAT_TEXT},
    {"groups", "GROUPS", .format = FORMAT_NUMBER},
    {"all_groups", .format = FORMAT_NUMBER},
    {"version", "VERSION", .format = FORMAT_TEXT},
    {"ucx_version", .format = FORMAT_TEXT},
    {"uptime_ms", "UPTIME", .format = FORMAT_MILLISECONDS},
    {"round_trip_ns", "ROUND-TRIP", .format = FORMAT_NANOSECONDS},
    {"error", "ERROR", .format = FORMAT_TEXT},
    {0},
};

static const struct column link_columns[] = {
    {"node", "NODE", .format = FORMAT_TEXT},
    {"worker", "WORKER", .format = FORMAT_NUMBER},
    {"peer_worker", "PEER-WORKER", .format = FORMAT_NUMBER},
    {"device", "DEVICE", .format = FORMAT_TEXT},
    {"address", "ADDRESS", .format = FORMAT_TEXT},
    {"transports", "TRANSPORTS", .format = FORMAT_TEXT},
    {"role", "ROLE", .format = FORMAT_TEXT},
    {"bandwidth", "BANDWIDTH", FORMAT_RATE, ZERO_BLANK},
    {"weight", "WEIGHT", .format = FORMAT_PERCENT},
    {"sent_bytes", "SENT", .format = FORMAT_BYTES},
    {0},
};

static const struct column threshold_columns[] = {
    {"stripe_bytes", "Striped from", .format = FORMAT_BYTES},
    {"rendezvous_bytes", "Rendezvous from", .format = FORMAT_THRESHOLD},
    {0},
};

/* JSON is an array of peers, so the thresholds are in each of those. */
static json_t *encode_peers(const struct nodes *nodes)
{
    const Pb__PeerList *list = nodes->peers;
    json_t *peers = report_objects(peer_columns, nodes->rows + 1, list->n_peers);
    for (size_t i = 0; i < list->n_peers; i++) {
        json_t *peer = json_array_get(peers, i);
        json_object_update_new(peer, report_object(threshold_columns, (struct row){&list->base, NULL}));
        json_object_set_new(peer, "links", report_array(link_columns, &list->peers[i]->base, "links"));
    }
    return peers;
}

static void print_peers(const struct nodes *nodes, bool verbose)
{
    const Pb__PeerList *list = nodes->peers;
    report_rows(peer_columns, nodes->rows + 1, list->n_peers, "peers");
    if (!verbose || !list->n_peers)
        return;
    putchar('\n');
    report_table(link_columns, (const ProtobufCMessage *const *)list->peers, list->n_peers, "links");
    putchar('\n');
    report_record(threshold_columns, (struct row){&list->base, NULL});
}

enum exit_code verb_peers(const struct options *options)
{
    CLEANUP(answer) struct answer answer = {0};
    CLEANUP(nodes) struct nodes nodes = {0};
    const enum exit_code code = nodes_ask(&nodes, options->socket, options->local, &answer);
    if (code)
        return fail(code, "%s", answer.error);

    if (options->json)
        report_json(encode_peers(&nodes));
    else
        print_peers(&nodes, options->verbose);
    return EXIT_OK;
}
