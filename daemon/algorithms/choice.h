/* How a call runs among nodes. Every node must choose alike, so the choice follows only from what the nodes
 * have agreed and from the tuning that the group was given when it formed. */
#pragma once

#include "daemon/algorithms/algorithms.h"
#include "proto/tuning.h"
#include "tuning.pb-c.h"

#define PIGGYBACK_BYTES_MAX (64 * KIB)
#define RULES_MAX 1024
#define RENDEZVOUS_NEVER UINT64_MAX

/* All that the choice knows of a call. It has no padding, so demands can be compared as bytes. */
struct demand {
    uint32_t collective, nodes;
    uint64_t size; /* bytes in the largest buffer of any rank, which rules match */
    uint64_t volume; /* bytes in the largest BUFFER_DATA or BUFFER_RESULT of any node, over all segments */
    uint64_t total; /* bytes that would ride in the agreement */
    uint64_t largest; /* alltoall: the most bytes from one node to another */
};

/* For a call with blocks of equal size, `members` ranks on every node, and `size` as above. */
struct demand demand_even(enum collective collective, uint32_t nodes, uint32_t members, uint64_t size);

struct choice {
    const struct algorithm *algorithm;
    uint32_t radix, window, depth;
    uint64_t segment_bytes;
    uint64_t rendezvous_bytes; /* messages of this size or more are fetched by their receivers */
    uint64_t padded_max; /* alltoall: the most that a block of one segment is padded to */
    double seconds; /* predicted, for the work of the daemons */
    const char *rule; /* that named the algorithm, or NULL if the model chose it */
};

/* Whether a tuning, perhaps from another daemon, is safe to choose by. */
bool tuning_is_valid(const Pb__Tuning *tuning);

/* Of the agreement, which is the same for all of a group's calls. */
uint32_t agreement_radix(const Pb__Tuning *tuning, uint32_t nodes);

/* For two or more nodes. A rule that names `agreement` for a call that cannot ride is passed over. */
struct choice choose(const Pb__Tuning *tuning, const struct demand *demand);

/* The best that one algorithm can do within the rules' other settings. `algorithm` is NULL in the result if
 * it cannot run this call. */
struct choice choose_for(const Pb__Tuning *tuning, const struct demand *demand,
                         const struct algorithm *algorithm);

/* What the rules that match a call set between them. Its name is that of the one that set the algorithm. */
Pb__Rule rules_applying(const Pb__Tuning *tuning, const struct demand *demand);
