/* The path of a call on one node: where a rank's buffers go, and who does the work. The library and the
 * daemon both get it from path_choose, so they always agree. Both then use REDUCE_BY_DAEMON if any member's
 * slot has `needs_daemon`. */
#pragma once

#include "proto/shm/layout.h"

/* Who turns the members' inputs into the node's contribution. */
enum __attribute__((packed)) reduce_mode {
    REDUCE_BY_DAEMON,
    REDUCE_REPLICATED, /* every member reduces all inputs straight to its own output */
    REDUCE_SLICED, /* members reduce a slice of each fragment, for the others or the daemon */
};

/* Where the other processes find a buffer. */
enum __attribute__((packed)) location {
    IN_SHM, /* the member copies it through the shared segment, or has no such buffer */
    IN_REGION, /* it is colld_alloc memory, and the daemon uses it in place */
    IN_BOUNCE_BUFFER, /* the daemon uses a copy in a region */
};

/* How one rank made the call. Unlike the signature, this may differ between ranks. */
struct call_style {
    size_t bytes[SIDES]; /* 0 if it has no such buffer */
    bool shared[SIDES]; /* the buffer is colld_alloc memory */
    bool must_bounce[SIDES]; /* the member cannot reach it in the middle of the call, as on a GPU */
    bool is_root;
    bool blocking;
    bool signals; /* it wants its colld_descriptor notified */
    bool may_return_early; /* if it receives nothing from other ranks */
    bool in_place; /* the output overwrites the input as the call goes on */
    bool aliased; /* writing the output could overwrite unread input */
    bool has_table; /* of counts and offsets, in a v form */
};

struct path {
    /* These three depend only on the group and the signature, so all members have the same. */
    bool lending; /* members compare their own signatures, and copy their own data */
    enum reduce_mode reduce_mode; /* REDUCE_BY_DAEMON instead, if any member's path has `needs_daemon` */
    bool delegates; /* the daemon may leave the rest of the call to the members, if they all wait for it */

    enum location buffers[SIDES], table;
    bool needs_daemon;
    bool fast; /* the call is blocking and has one fragment, so fastpath.h may finish it */
    bool detaches; /* the call returns once it is posted, with its input in the shared segment */
    bool lists_input; /* the other members read the input in place, once they have mapped its region */
};

/* Chooses a call's path. It is a pure function. The signature may have a fault; the call then has no data. */
struct path path_choose(const struct shm_header *group, const struct signature *signature,
                        const struct call_style *style);

/* Returns true if the group has one node, and so few members that each can read every other's slots. */
bool path_lends_every_call(const struct shm_header *group);
