/* collctl peers: the other nodes, and the data endpoints to them. */
#include "client/ctl/ask.h"
#include "client/ctl/report.h"

/* JSON is an array of peers, so the thresholds are in each of those. */
static const struct column peer_columns[] = {
    {"node", "NODE", .format = FORMAT_TEXT},       {"address", "ADDRESS", .format = FORMAT_TEXT},
    {"state", "STATE", .format = FORMAT_TEXT},     {"groups", "GROUPS", .format = FORMAT_NUMBER},
    {"error", "ERROR", .format = FORMAT_TEXT},     {"stripe_bytes", .format = FORMAT_NUMBER},
    {"rendezvous_bytes", .format = FORMAT_NUMBER}, {0},
};

static const struct column link_columns[] = {
    {"node", "NODE", .format = FORMAT_TEXT},
    {"worker", "WORKER", .format = FORMAT_NUMBER},
    {"peer_worker", "PEER-WORKER", .format = FORMAT_NUMBER},
    {"device", "DEVICE", .format = FORMAT_TEXT},
    {"address", "ADDRESS", .format = FORMAT_TEXT},
    {"transports", "TRANSPORTS", .format = FORMAT_TEXT},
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

static json_t *encode_peers(const Pb__PeerList *list)
{
    json_t *peers = report_array(peer_columns, &list->base, "peers");
    for (size_t i = 0; i < list->n_peers; i++)
        json_object_set_new(json_array_get(peers, i), "links",
                            report_array(link_columns, &list->peers[i]->base, "links"));
    return peers;
}

static void print_peers(const Pb__PeerList *list, bool verbose)
{
    report_list(peer_columns, &list->base, false);
    if (!verbose || !list->n_peers)
        return;
    putchar('\n');
    report_table(link_columns, (const ProtobufCMessage *const *)list->peers, list->n_peers, "links");
    putchar('\n');
    report_one(threshold_columns, &list->base, false);
}

enum outcome verb_peers(const struct options *options)
{
    CLEANUP(answer) struct answer answer = {0};
    const enum outcome outcome = ask(options->socket, PB__REQUEST__KIND_PEERS, ASK_PATIENCE, &answer);
    if (outcome)
        return fail(outcome, "%s", answer.error);

    if (options->json)
        report_json(encode_peers(answer.reply->peers));
    else
        print_peers(answer.reply->peers, options->verbose);
    return OUTCOME_OK;
}
