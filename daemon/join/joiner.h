/* A rank that waits in a lobby. */
#pragma once

#include "daemon/join/joins.h"

/* A join that has been checked. */
struct application {
    struct client *client;
    uint32_t request_id;
    struct group_name name;
    uint32_t rank, size, timeout_ms;
    const struct member *parent; /* the same rank, in a group that is being split or shrunk */
    uint64_t completed; /* in a shrink */
};

struct joiner {
    struct joiner *prev, *next; /* in the lobby, oldest first */
    struct joiner *client_prev, *client_next;
    UT_hash_handle hh; /* in the lobby, by ticket */
    struct lobby *lobby;
    struct client *client;
    uint32_t request_id;
    uint64_t parent; /* a generation, or 0 */
    uint32_t parent_rank;
    struct charge charge;
    int64_t deadline;
    bool past_half_time;
    struct event *timer;
    Pb__Joiner message;
};

/* The client gets its reply, now or later. */
void joiner_enter(struct joins *joins, const struct application *application);

struct joiner *joiner_find(const struct joins *joins, const struct group_name *name, uint64_t ticket);

/* Each of these frees it. The first sends no reply, and the last is for one whose process is gone. */
void joiner_free(struct joiner *joiner);
void joiner_refuse(struct joiner *joiner, Pb__Status status, const char *why);
void joiner_lose(struct joiner *joiner);
