/* A call as one node sees it: its fragments, who works on them, and the steps that members and daemon
 * share. Whoever does a step does it here, in ascending rank order, so the bits are the same. */
#pragma once

#include "proto/reduce/reduce.h"
#include "proto/shm/group_shm.h"

/* Who turns the members' inputs into the node's contribution. */
enum reduce_mode {
    REDUCE_BY_DAEMON,
    REDUCE_REPLICATED, /* every member reduces all inputs straight to its own output */
    REDUCE_SLICED, /* members reduce a slice of each fragment, for the others or the daemon */
};

struct local_call {
    const struct group_shm *shm;
    /* For each member, its input if this process can reach that, or NULL to read it from the shared segment.
     */
    const uint8_t **inputs;
    const void **sources; /* scratch */

    uint64_t number;
    struct signature signature;
    struct reduction reduction; /* to a result on one node, to a partial among several */
    uint32_t first_source, source_count; /* the members that give inputs */
    size_t bytes; /* of the largest buffer */
    size_t stride; /* elements in a full fragment of a vector */
    uint64_t fragments; /* see blocks.h for calls that are not of vectors */
};

/* Some of a fragment's elements. */
struct range {
    size_t first, count;
};

/* Once for a shared segment. local_call_close accepts a zeroed call. */
int local_call_open(struct local_call *call, const struct group_shm *shm);
void local_call_close(struct local_call *call);

/* The signature must have no fault. */
void local_call_begin(struct local_call *call, uint64_t number, const struct signature *signature);

static inline bool local_is_vector(const struct local_call *call)
{
    return signature_info(&call->signature)->family == FAMILY_VECTOR;
}

static inline struct mean local_mean(const struct local_call *call)
{
    const struct shm_header *facts = &call->shm->facts;
    return (struct mean){facts->size, facts->size, facts->avg_before};
}

/* For one rank's result of a scan. Its AVG always divides the sum, since each rank's has its own divisor. */
struct reduction local_prefix_reduction(const struct local_call *call, enum stage stage, uint32_t rank);

/* Whether this call, if it blocks, is worth passing through the windows for the members' help. */
bool local_wants_lenders(const struct group_shm *shm, const struct signature *signature);

/* Whether members that stand alone do better to reduce everything each than to share it out. */
bool local_suits_each(const struct local_call *call);

/* The same for everyone, once all members have posted and agree. */
enum reduce_mode local_reduce_mode(const struct local_call *call);

/* How long all the others who share a core with a member may keep it, if each takes a turn at this call. */
int64_t local_round(const struct local_call *call);

static inline bool local_is_inline(const struct local_call *call)
{
    return call->bytes <= INLINE_BYTES;
}

static inline struct range local_fragment(const struct local_call *call, uint64_t fragment)
{
    return (struct range){0, MIN(call->stride, call->signature.count - fragment * call->stride)};
}

/* Where a fragment starts in a rank's buffer. */
static inline size_t local_offset(const struct local_call *call, uint64_t fragment)
{
    return fragment * call->stride * call->reduction.in_size;
}

/* In a large group, members take turns at the fragments. The others' slices are empty. */
bool local_owns_slice(const struct local_call *call, uint64_t fragment, uint32_t member);
struct range local_slice(const struct local_call *call, uint64_t fragment, uint32_t member);

/* Where on the shared segment a fragment of a member's input, and of the daemon's result, passes. */
uint8_t *local_input_cell(const struct local_call *call, uint32_t member, uint64_t fragment);
uint8_t *local_result_cell(const struct local_call *call, uint64_t fragment);

/* Whether every input that comes through a window has this fragment there. */
bool local_has_inputs(const struct local_call *call, uint64_t fragment);

uint64_t local_mark(const struct local_call *call, uint32_t member, enum mark mark);

/* Whether every member's `mark` is past this fragment. */
bool local_all_past(const struct local_call *call, enum mark mark, uint64_t fragment);

/* Whether every slice of this fragment has been reduced. */
bool local_slices_are_summed(const struct local_call *call, uint64_t fragment);

/* Reduces a range of every input to `out`. */
void local_combine(const struct local_call *call, uint64_t fragment, struct range range, void *out);

/* Reduces a fragment of every input to a rank's output. */
void local_combine_out(const struct local_call *call, uint64_t fragment, uint8_t *out);

/* Copies every member's slice of a fragment to its place in `out`, by `copy`. */
typedef void copier(const struct local_call *call, void *to, const void *from, size_t bytes);
void local_join_slices(const struct local_call *call, uint64_t fragment, uint8_t *out, copier *copy);

/* To a rank's output, and to memory that is about to be read. */
copier local_copy_out, local_copy_hot;
