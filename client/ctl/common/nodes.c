/* Collects the state of every node, from the local daemon's peer list and from the nodes' own replies. */
#include "client/ctl/common/nodes.h"

#include <string.h>

#include "client/ctl/common/terminal.h"

void nodes_cleanup(struct nodes *nodes)
{
    free(nodes->rows);
    free(nodes->infos);
    message_free(nodes->inquiry_reply);
    message_free(nodes->peers_reply);
    message_free(nodes->status_reply);
}

static bool any_was_dialled(const Pb__Findings *findings)
{
    for (size_t i = 0; i < findings->n_nodes; i++)
        if (findings->nodes[i]->dialled)
            return true;
    return false;
}

/* The first round trip to an idle peer includes making the connection. */
static enum exit_code ask_all(const char *socket, struct answer *answer)
{
    Pb__Inquiry inquiry = PB__INQUIRY__INIT;
    inquiry.topic = PB__TOPIC__NODES;

    progress_show("asking the nodes");
    enum exit_code code = rpc_inquire(socket, &inquiry, answer);
    if (!code && any_was_dialled(answer->reply->inquire))
        code = rpc_inquire(socket, &inquiry, answer);
    progress_clear();
    return code;
}

static enum exit_code ask_and_keep(const char *socket, Pb__Request__KindCase kind, struct answer *answer,
                                   Pb__Reply **reply)
{
    const enum exit_code code = rpc_call(socket, request_of(kind), ASK_TIMEOUT, answer);
    *reply = TAKE(answer->reply);
    return code;
}

/* A frozen daemon's connection stays open, so a peer that did not answer is marked unreachable here. */
static void add_row(struct nodes *nodes, const Pb__PeerInfo *peer)
{
    const Pb__Findings *findings =
        nodes->inquiry_reply ? nodes->inquiry_reply->inquire : &(Pb__Findings)PB__FINDINGS__INIT;
    Pb__PeerInfo *info = &nodes->infos[nodes->count];
    struct row *row = &nodes->rows[nodes->count++];

    *info = *peer;
    row->message = &info->base;
    for (size_t i = 0; i < findings->n_nodes && !row->parent; i++)
        if (strcmp(findings->nodes[i]->node, info->node) == 0)
            row->parent = &findings->nodes[i]->base;
    for (size_t i = 0; i < findings->n_silent && !*info->error; i++) {
        if (strcmp(findings->silent[i]->node, info->node) == 0) {
            info->state = "unreachable";
            info->error = findings->silent[i]->error;
        }
    }
}

static void add_rows(struct nodes *nodes)
{
    Pb__DaemonInfo *status = nodes->status;
    Pb__PeerInfo own = PB__PEER_INFO__INIT;
    own.node = status->node;
    own.state = "self";

    nodes->rows = must(calloc(nodes->peers->n_peers + 1, sizeof(*nodes->rows)));
    nodes->infos = must(calloc(nodes->peers->n_peers + 1, sizeof(*nodes->infos)));
    add_row(nodes, &own);
    status->peers_connected = status->peers_unreachable = 0;
    for (size_t i = 0; i < nodes->peers->n_peers; i++) {
        add_row(nodes, nodes->peers->peers[i]);
        status->peers_connected += strcmp(nodes->infos[i + 1].state, "connected") == 0;
        status->peers_unreachable += strcmp(nodes->infos[i + 1].state, "unreachable") == 0;
    }
}

enum exit_code nodes_ask(struct nodes *nodes, const char *socket, bool local, struct answer *answer)
{
    enum exit_code code = local ? EXIT_OK : ask_all(socket, answer);
    nodes->inquiry_reply = TAKE(answer->reply);
    code = code ?: ask_and_keep(socket, PB__REQUEST__KIND_PEERS, answer, &nodes->peers_reply)
                      ?: ask_and_keep(socket, PB__REQUEST__KIND_STATUS, answer, &nodes->status_reply);
    if (code)
        return code;

    nodes->status = nodes->status_reply->status;
    nodes->peers = nodes->peers_reply->peers;
    add_rows(nodes);
    return EXIT_OK;
}
