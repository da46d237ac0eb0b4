/* The intra-node part of a call: its fragments, and the steps common to members and the
 * daemon. Both use this code and reduce in ascending rank order, so results are bitwise identical. */
#pragma once

#include "proto/local/path.h"
#include "proto/reduce/reduce.h"
#include "proto/shm/group_shm.h"

struct local_call {
    const struct group_shm *shm;
    /* For each member, its input if this process can reach that, or NULL to read it from the shared
     * segment. */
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

/* Allocates the state that all calls on `shm` reuse. Returns 0 or -ENOMEM. Close it in either case. */
int local_call_open(struct local_call *call, const struct group_shm *shm);

/* Frees what local_call_open allocated. Accepts a zeroed call. */
void local_call_close(struct local_call *call);

/* Sets `call` up for call `number`. The signature must have no fault. */
void local_call_begin(struct local_call *call, uint64_t number, const struct signature *signature);

/* Returns true if every rank that receives a result receives the same single block. */
static inline bool local_is_vector(const struct local_call *call)
{
    return signature_info(&call->signature)->family == FAMILY_VECTOR;
}

/* Returns how an AVG over the whole group divides. */
static inline struct mean local_mean(const struct local_call *call)
{
    const struct shm_header *header = &call->shm->header;
    return (struct mean){header->size, header->size, header->avg_before};
}

/* Returns the reduction for one rank's result of a scan. AVG always divides after summing here, because
 * each rank has its own divisor. */
struct reduction local_prefix_reduction(const struct local_call *call, enum stage stage, uint32_t rank);

/* Estimates the nanoseconds that the other processes on a member's core need to take one turn each at this
 * call. */
int64_t local_round_time(const struct local_call *call);

/* Returns true if the data fits in the payload of a slot. */
static inline bool local_is_inline(const struct local_call *call)
{
    return call->bytes <= INLINE_BYTES;
}

static inline uint64_t local_cells(const struct local_call *call)
{
    return shm_window_cells(&call->shm->header);
}

/* Returns true if the first fragment of a vector is in shm_first_cell. Between nodes, a longer vector starts
 * in the window instead, so that its fragments can be sent together. */
static inline bool local_uses_first_cell(const struct shm_header *header, size_t bytes)
{
    return bytes <= CELL_BYTES || header->nodes == 1;
}

/* Returns the range of all elements in a fragment of a vector. */
static inline struct range local_fragment(const struct local_call *call, uint64_t fragment)
{
    return (struct range){0, MIN(call->stride, call->signature.count - fragment * call->stride)};
}

/* Where a fragment starts in a rank's buffer. */
static inline size_t local_offset(const struct local_call *call, uint64_t fragment)
{
    return fragment * call->stride * call->reduction.in_size;
}

/* Returns true if `member` reduces a slice of this fragment. With many members, ownership rotates. */
bool local_owns_slice(const struct local_call *call, uint64_t fragment, uint32_t member);

/* Returns the elements of a fragment that `member` reduces. The range is empty if it owns no slice. */
struct range local_slice(const struct local_call *call, uint64_t fragment, uint32_t member);

/* Returns where a fragment of a member's input is staged in the shared segment. */
uint8_t *local_input_cell(const struct local_call *call, uint32_t member, uint64_t fragment);

/* Returns where the daemon writes a fragment of the result in the shared segment. */
uint8_t *local_result_cell(const struct local_call *call, uint64_t fragment);

/* Returns how often the daemon has had the members rewind in this call. */
static inline uint64_t local_rewinds(const struct local_call *call)
{
    return progress_rewinds(&call->shm->shared->progress, call->number);
}

/* Returns true if this fragment has arrived for every input that comes through a window. */
bool local_has_inputs(const struct local_call *call, uint64_t fragment);

/* Returns one of a member's fragment counters. That is 0 if it has not started this call, and may be
 * UINT64_MAX if it has no more part in it. */
uint64_t local_mark(const struct local_call *call, uint32_t member, enum mark mark);

/* Returns true if every member's `mark` is past this fragment. */
bool local_all_past(const struct local_call *call, enum mark mark, uint64_t fragment);

/* Returns true if every slice of this fragment has been reduced. */
bool local_slices_are_reduced(const struct local_call *call, uint64_t fragment);

/* Reduces a range of every input to `out`. */
void local_combine(const struct local_call *call, uint64_t fragment, struct range range, void *out);

/* Reduces a fragment of every input to a rank's output. */
void local_combine_out(const struct local_call *call, uint64_t fragment, uint8_t *out);

/* A memcpy that may choose its method by the size of the call. */
typedef void copier(const struct local_call *call, void *to, const void *from, size_t bytes);

/* Copies every member's reduced slice of a fragment to its offset in `out`, using `copy`. */
void local_join_slices(const struct local_call *call, uint64_t fragment, uint8_t *out, copier *copy);

/* local_copy_out writes a rank's output, and bypasses the cache in large calls. local_copy_hot is a plain
 * memcpy, for memory that is about to be read. */
copier local_copy_out, local_copy_hot;
