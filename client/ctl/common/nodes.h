/* The cluster as one daemon knows it, and as its nodes answer for themselves. */
#pragma once

#include "client/ctl/common/ask.h"
#include "client/ctl/common/report.h"

/* Starts as zeros. */
struct nodes {
    Pb__DaemonInfo *status; /* with the counts of these peers */
    Pb__PeerList *peers;

    /* This node and then each peer: a PeerInfo, and as its parent the NodeView of one that has answered. */
    struct row *rows;
    size_t count;

    Pb__PeerInfo *infos;
    Pb__Reply *heard, *listed, *described;
};

/* Unless `local`, has every node asked, which takes 2 s if one is silent. Words a failure in `answer`. */
enum outcome nodes_ask(struct nodes *nodes, const char *socket, bool local, struct answer *answer);
void nodes_cleanup(struct nodes *nodes);
