/* The agreement: the exchange in which a group's nodes compare the signatures of a call.
 *
 * It is a k-nomial allreduce of one struct agreement_msg, and takes about log_k(nodes) rounds. The
 * schedule is the same for every call, so it completes even if the nodes were given different calls. A
 * small call's data is piggybacked in the payload, and the call then needs no other exchange.
 *
 * Exchanges are numbered. A call normally uses one, and a mismatch search uses a few more. */
#pragma once

#include "daemon/algorithms/patterns/knomial.h"
#include "daemon/engine/local/layout_ops.h"
#include "daemon/engine/local/posts.h"
#include "daemon/engine/op/executor.h"

/* Marks an agreement packet in a header's `segment` field. The other bits are the exchange number. */
#define SEGMENT_AGREEMENT ((uint32_t)1 << 31)

/* A pause skips this many exchange numbers, so that stale agreement messages are dropped. It is more than
 * any one call uses. */
#define EXCHANGES_SKIPPED 64

struct agreement_msg {
    struct sig_check sig_check;
    struct vcoll_totals totals;
    /* The time of the earliest post, relative to the end of the previous exchange. All nodes see that end
     * at about the same moment, so their clocks need not be synchronized. */
    int64_t first_post;
    uint64_t contended; /* nonzero if several users are competing for some node's network */
    uint64_t bytes; /* of the payload */
    alignas(64) uint8_t payload[];
};

struct agreement {
    struct sched_ops ops;
    /* How payloads are combined if the signatures agree. With no kernel, they are concatenated in node
     * order. */
    struct reduction merging;
    uint32_t
        result_node; /* the only node that needs the payload (others may get garbage), or NODE_NONE for all */
    uint32_t radix;

    struct schedule schedule;
    void *memory;
    size_t memory_bytes;
    /* A peer cannot finish an exchange that this node has not begun, so it is at most one exchange ahead. */
    struct sched_exec execs[2];
    uint64_t exchange; /* the number of the current or next exchange */
};

/* Builds the schedule and maps the buffers of a zeroed `agreement`. Borrows `net`. Returns 0 or a
 * negative errno. Call agreement_close even after a failure. */
int agreement_open(struct agreement *agreement, struct group_net *net, const Pb__Tuning *tuning);
/* Releases everything. Accepts a zeroed or partly opened struct. */
void agreement_close(struct agreement *agreement);

/* Returns this node's message for the current exchange. Fill it in before calling agreement_progress. */
struct agreement_msg *agreement_own_msg(struct agreement *agreement);

/* Advances the exchange, and sets `moved` to whether any step ran. Returns NULL until it completes, and
 * then the merged message of the whole group, which is valid until the next exchange ends. */
struct agreement_msg *agreement_progress(struct agreement *agreement, uint64_t call, bool *moved);

/* Accepts a packet of the current or next exchange, and drops any other. Safe in a UCX callback. */
void agreement_receive(struct agreement *agreement, struct link *from, const struct packet_header *header,
                       const struct packet *packet);

/* Packs the members' inputs into this node's payload, and sets how payloads are merged. Returns false if
 * it must wait for a member. */
bool piggyback_pack(struct members *members, struct segment *segment, struct agreement *agreement);

/* Delivers the members' results from the merged message. */
void piggyback_unpack(struct members *members, struct segment *segment, struct agreement_msg *msg);
