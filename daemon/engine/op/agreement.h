/* The exchange by which a group's nodes compare a call's signatures. Its schedule is the same for every
 * call, so nodes that disagree still meet. A small call's data is piggybacked along, and then it is the whole
 * call. */
#pragma once

#include "daemon/algorithms/patterns/knomial.h"
#include "daemon/engine/local/layout_ops.h"
#include "daemon/engine/local/posts.h"
#include "daemon/engine/op/executor.h"

/* In a header's `segment`, with the number of the exchange. */
#define SEGMENT_AGREEMENT ((uint32_t)1 << 31)

/* A pause skips this many numbers, which is more than one call uses, so that stale agreement messages are
 * dropped. */
#define EXCHANGES_SKIPPED 64

struct agreement_msg {
    struct sig_check sig_check;
    struct vcoll_totals vcoll_totals;
    /* From the end of the previous exchange, which is one moment on all nodes whatever their clocks say. */
    int64_t first_post;
    uint64_t contested; /* users share some node's network */
    uint64_t bytes; /* of the payload */
    alignas(64) uint8_t payload[];
};

struct agreement {
    struct contents contents;
    /* What becomes of payloads whose agreement messages agree. With no kernel, they are joined in node order.
     */
    struct reduction merging;
    uint32_t taker; /* the one node that takes a result, or NODE_NONE; any other may be left with garbage */
    uint32_t radix;

    struct schedule schedule;
    void *memory;
    size_t memory_bytes;
    /* A peer cannot finish an exchange that this node has not begun, so it is at most one ahead. */
    struct run runs[2];
    uint64_t exchange; /* the one under way, or next; as a rule there is one to a call */
};

/* agreement_close accepts zeros. */
int agreement_open(struct agreement *agreement, struct wire *wire, const Pb__Tuning *tuning);
void agreement_close(struct agreement *agreement);

/* This node's agreement message, to be filled before the exchange progresses. */
struct agreement_msg *agreement_agreement_msg(struct agreement *agreement);

/* Sets `moved` if there was anything to do. At the end of the exchange, returns the group's agreement
 * message, which lasts until the next one has ended. */
struct agreement_msg *agreement_progress(struct agreement *agreement, uint64_t call, bool *moved);

/* Safe inside UCX. */
void agreement_receive(struct agreement *agreement, struct link *from, const struct header *header,
                       const struct packet *packet);

/* Sets this node's payload, and how the agreement merges it. Says no if it must wait for a member. */
bool piggyback_pack(struct members *members, struct segment *segment, struct agreement *agreement);

/* Gives the members their results from the group's agreement message. */
void piggyback_unpack(struct members *members, struct segment *segment, struct agreement_msg *agreement_msg);
