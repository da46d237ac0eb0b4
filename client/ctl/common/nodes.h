/* Collects the state of every node, from the local daemon's peer list and from the nodes' own replies. */
#pragma once

#include "client/ctl/common/report.h"
#include "client/ctl/common/rpc.h"

/* Zero it before nodes_ask. */
struct nodes {
    Pb__DaemonInfo *status; /* its peer counts are recomputed from `rows` */
    Pb__PeerList *peers;

    /* A row for this node, then one for each peer. The message is a PeerInfo. The parent is the node's
     * NodeView, or NULL if it did not answer. */
    struct row *rows;
    size_t count;

    Pb__PeerInfo *infos;
    Pb__Reply *inquiry_reply, *peers_reply, *status_reply;
};

/* Fills in `nodes`. Unless `local`, queries every node, which takes 2 s if one does not answer. On
 * failure, leaves a message in `answer->error`. */
enum exit_code nodes_ask(struct nodes *nodes, const char *socket, bool local, struct answer *answer);

/* Frees what `nodes` holds, even after a failure. */
void nodes_cleanup(struct nodes *nodes);
