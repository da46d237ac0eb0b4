/* A call's arguments, validated and converted to one form for all collectives: `struct coll_args`. */
#pragma once

#include "proto/local/blocks.h"

/* A call as the user made it. Arguments that the collective lacks are zero. It has no padding, so calls can
 * be compared as bytes. */
struct user_args {
    enum collective collective;
    int type, op, root;
    const void *buffers[SIDES];
    size_t count; /* of one block; in a v form, of the side that has no `counts` */
    const size_t *counts[SIDES], *offsets[SIDES];
};

/* What staging_survey has said of a call's buffers. */
enum __attribute__((packed)) residence {
    NOT_SURVEYED,
    ON_HOST,
    ON_GPU, /* at least one of them */
};

struct coll_args {
    struct signature signature; /* if this has a fault, the other fields are invalid */
    void *buffers[SIDES]; /* NULL for a side that has no data on this rank */
    struct blocks blocks[SIDES];
    size_t reach[SIDES]; /* bytes from a buffer's start to the end of its last block */
    uint64_t checksum; /* of a v form */
    struct staging *staging; /* NULL unless a buffer is on a GPU, or the call is in a stream; see staging.h */
    enum residence residence;
    uint8_t path_key; /* 0 until a path has been chosen for them; see placement.c */
    bool no_output; /* the root of an in-place scatter, which needs no output */
    bool in_place; /* the output overwrites the input as the call goes on */
    bool aliased; /* writing the output could overwrite unread input */
};

/* Validates `user_args` and fills `args`. An error is recorded in `args->signature.fault`. For a v form,
 * `args` points into the caller's `table`, which has room for SIDES * group_size extents. */
void coll_args_make(struct coll_args *args, const struct user_args *user_args, uint32_t rank,
                    uint32_t group_size, struct extent *table);

/* Copies the extents of `args` to `table`, and points `args` at the copy. */
void coll_args_move_extents(struct coll_args *args, uint32_t group_size, struct extent *table);

/* Returns the bytes of data in the input or output, not counting gaps between blocks. */
static inline size_t args_bytes(const struct coll_args *args, enum side side)
{
    return args->blocks[side].total * types[args->signature.type].size;
}
