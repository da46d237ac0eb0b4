/* The table of collectives. Each is described by which ranks have an input and an output, and their
 * shapes. */
#pragma once

#include "proto/base/base.h"

enum collective {
    COLLECTIVE_BARRIER,
    COLLECTIVE_FANIN,
    COLLECTIVE_FANOUT,
    COLLECTIVE_BCAST,
    COLLECTIVE_ALLREDUCE,
    COLLECTIVE_REDUCE,
    COLLECTIVE_SCAN,
    COLLECTIVE_EXSCAN,
    COLLECTIVE_REDUCE_SCATTER,
    COLLECTIVE_REDUCE_SCATTERV,
    COLLECTIVE_ALLGATHER,
    COLLECTIVE_ALLGATHERV,
    COLLECTIVE_GATHER,
    COLLECTIVE_GATHERV,
    COLLECTIVE_SCATTER,
    COLLECTIVE_SCATTERV,
    COLLECTIVE_ALLTOALL,
    COLLECTIVE_ALLTOALLV,
    COLLECTIVE_COUNT,
};

enum side {
    INPUT,
    OUTPUT,
    SIDES
};

/* The ranks that have a buffer on one side. */
enum who {
    WHO_NONE,
    WHO_ALL,
    WHO_ROOT,
    WHO_BUT_ROOT, /* without a root, that is all but rank 0 */
};

enum family {
    FAMILY_VECTOR, /* one result, the same for all who take it */
    FAMILY_SCAN, /* a rank's result is over the ranks before it */
    FAMILY_GATHER, /* one side has a block for each rank */
    FAMILY_ALLTOALL, /* both sides have a block for each rank */
};

struct collective_info {
    const char *name;
    enum family family;
    struct role {
        enum who who;
        bool per_rank; /* the buffer has a block for each rank; otherwise it is one block */
    } sides[SIDES];
    bool reduces;
    bool varied; /* a v form: blocks differ in size, so the signature has no count */
};

extern const struct collective_info collectives[COLLECTIVE_COUNT];

static inline bool collective_has_data(enum collective collective)
{
    return collectives[collective].sides[INPUT].who != WHO_NONE;
}

/* Returns true if the data comes from one rank, or goes to one. */
static inline bool collective_is_rooted(enum collective collective)
{
    const struct role *sides = collectives[collective].sides;
    return sides[INPUT].who == WHO_ROOT || sides[OUTPUT].who == WHO_ROOT;
}

static inline bool collective_takes_root(enum collective collective)
{
    return collective_is_rooted(collective) || collective == COLLECTIVE_FANIN ||
           collective == COLLECTIVE_FANOUT;
}

/* Returns the collective's name. Accepts any number, since it may come from another process. */
const char *collective_name(unsigned collective);

/* Looks a name up, ignoring case. Returns COLLECTIVE_COUNT if it is unknown. */
enum collective collective_find(const char *name);
