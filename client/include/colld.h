/* libcolld: collective operations that a daemon on each node runs for its client processes.
 *
 * Processes join a named group as its ranks, and then make the same calls on it in the same order. This
 * header is also the source of the libcolld(3) man page. */
#ifndef COLLD_H
#define COLLD_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct colld_group colld_group;
typedef struct colld_request colld_request;
typedef struct colld_plan colld_plan;

typedef enum {
    COLLD_OK = 0,
    COLLD_PENDING, /* not an error: colld_wait or colld_wait_for_room ran out of time */
    COLLD_ERR_ARGUMENT, /* this rank passed an invalid argument; the group stays usable */
    COLLD_ERR_NO_DAEMON, /* this node's daemon cannot be reached, or has gone */
    COLLD_ERR_MISMATCH, /* ranks disagree, or another passed an invalid argument; the group stays usable */
    COLLD_ERR_RANK_LOST, /* a rank died or left, or its node was lost */
    COLLD_ERR_TIMEOUT, /* a rank waited too long for a call or a join */
    COLLD_ERR_ABORTED, /* the group was aborted or shrunk, or this rank left before the call finished */
    COLLD_ERR_LIMIT, /* a built-in or configured limit was exceeded */
    COLLD_ERR_DENIED, /* this user may not open the daemon's socket */
    COLLD_ERR_SYSTEM, /* a rank or a daemon ran out of memory or file descriptors */
} colld_status;

typedef enum {
    COLLD_BYTE,
    COLLD_INT8,
    COLLD_UINT8,
    COLLD_INT16,
    COLLD_UINT16,
    COLLD_INT32,
    COLLD_UINT32,
    COLLD_INT64,
    COLLD_UINT64,
    COLLD_FLOAT16,
    COLLD_BFLOAT16,
    COLLD_FLOAT32,
    COLLD_FLOAT64,
    COLLD_BOOL, /* one byte; any nonzero value is true, and results are 0 or 1 */
    COLLD_INT128,
    COLLD_UINT128,
    COLLD_LONG_DOUBLE,
    COLLD_COMPLEX64, /* two float32 */
    COLLD_COMPLEX128,
    COLLD_COMPLEX_LONG_DOUBLE,
    /* For MINLOC and MAXLOC: struct { value; int index; } */
    COLLD_INT16_INT,
    COLLD_INT32_INT,
    COLLD_INT64_INT,
    COLLD_FLOAT32_INT,
    COLLD_FLOAT64_INT,
    COLLD_LONG_DOUBLE_INT,
    /* For MINLOC and MAXLOC: a value and an index of the same type, as in Fortran. */
    COLLD_FLOAT32_PAIR,
    COLLD_FLOAT64_PAIR,
} colld_type;

typedef enum {
    COLLD_SUM,
    COLLD_PROD,
    COLLD_MIN,
    COLLD_MAX,
    COLLD_AVG,
    COLLD_LAND,
    COLLD_LOR,
    COLLD_LXOR,
    COLLD_BAND,
    COLLD_BOR,
    COLLD_BXOR,
    COLLD_MINLOC,
    COLLD_MAXLOC,
} colld_op;

/* Selects the in-place form of a collective, like MPI_IN_PLACE. Each function says where it is allowed. */
#define COLLD_IN_PLACE ((void *)1)

/* As the peer of colld_recv, matches a message from any rank. */
#define COLLD_ANY_RANK (-1)

/* Rules for all functions
 *
 * Every function is thread-safe. A function that returns a colld_status sets its output handles only on
 * success. On failure it stores a message for colld_last_error.
 *
 * A function that returns a colld_status fails with COLLD_ERR_ARGUMENT if it is given a NULL group, or a
 * group that this process inherited through fork. A forked child can join groups of its own.
 *
 * While one thread is in a blocking collective, other threads that start a call on the same group, or that
 * change or leave the group, wait for it to return. colld_wait, colld_wait_for_room, colld_abort and
 * colld_set_timeout do not wait for that thread.
 *
 * A group is "broken" once it can run no more calls, for example after a rank has died. Every later
 * collective on it fails with the same cause. Its ranks can then call colld_shrink or colld_leave. */

/* Returns the message for the calling thread's last failure, or an empty string if there has been none. The
 * library owns the string, and the thread's next failure overwrites it. A successful call does not clear
 * it. */
const char *colld_last_error(void);

/* Groups */

/* Joins the group `name` as rank `rank` of `size`, and stores the handle in `*group`. The caller releases the
 * handle with colld_leave. `name` is 1 to 255 bytes of UTF-8 without control characters, and is copied. Each
 * user has a separate set of names.
 *
 * Blocks until all `size` ranks have joined, on any nodes. The timeout is COLLD_TIMEOUT from the environment,
 * or 60 s if that is not set.
 *
 * Errors: COLLD_ERR_ARGUMENT for an invalid argument or COLLD_TIMEOUT, or if another process has taken
 * `rank`. COLLD_ERR_MISMATCH if the ranks pass different sizes. COLLD_ERR_TIMEOUT if some rank does not join
 * in time. COLLD_ERR_RANK_LOST if a rank or node is lost during the join. COLLD_ERR_LIMIT if the name or
 * group is too large, or the user has reached a limit. COLLD_ERR_NO_DAEMON, COLLD_ERR_DENIED and
 * COLLD_ERR_SYSTEM as for colld_probe. */
colld_status colld_join(const char *name, int rank, int size, colld_group **group);

/* Like colld_join, but times out after `milliseconds`, which must be positive. This timeout applies only to
 * the join, not to later calls on the group. */
colld_status colld_join_within(const char *name, int rank, int size, int milliseconds, colld_group **group);

/* Checks that this node's daemon can be reached. No other rank is involved. If the process has no open
 * connection to the daemon, this connects and waits about 5 s at most for an answer.
 *
 * Errors: COLLD_ERR_NO_DAEMON if no daemon answers. COLLD_ERR_DENIED if this user may not open the daemon's
 * socket. COLLD_ERR_SYSTEM or COLLD_ERR_LIMIT if memory or file descriptors run out, or the user has too many
 * connections. */
colld_status colld_probe(void);

/* Like colld_join, but reads the name, rank and size from the environment variables set by collctl run,
 * torchrun, mpirun or srun. Also fails with COLLD_ERR_ARGUMENT if those variables are missing or invalid. */
colld_status colld_join_env(colld_group **group);

/* Splits `parent` into new groups, like MPI_Comm_split. Every rank of `parent` must call it, in the same
 * order relative to its other collectives. Ranks that pass the same `color` form one group, ordered by `key`
 * and then by their rank in `parent`. `*group` receives the new handle, or NULL if `color` is negative.
 *
 * The new group inherits the parent's timeout and is otherwise independent of it. The caller releases it with
 * colld_leave.
 *
 * Blocks until all the new groups have formed. Can return any error of a collective or of colld_join. If one
 * rank cannot join its new group, the split fails on every rank with the same message. */
colld_status colld_split(colld_group *parent, int color, int key, colld_group **group);

/* Breaks the group. Unfinished and later calls fail on every rank with COLLD_ERR_ABORTED. Their message names
 * this rank and includes `reason`, which may be NULL and is truncated to 176 bytes.
 *
 * Does not wait for other ranks, and may be called while another thread is blocked in a call on the group. A
 * second abort has no effect. The caller must still call colld_leave. */
colld_status colld_abort(colld_group *group, const char *reason);

/* Forms a new group from the surviving ranks of `broken`, and stores its handle in `*survivors`. Every
 * survivor must call it. If `broken` is not yet broken, this call breaks it. The new group keeps the name,
 * the timeout and the order of the ranks. After a network partition, each side gets its own group. The caller
 * releases both groups with colld_leave.
 *
 * Blocks until every rank that is alive and reachable has called it. Ranks that have not called it within the
 * group's timeout, or 60 s if there is none, are left out.
 *
 * Errors: COLLD_ERR_TIMEOUT if this rank was left out. COLLD_ERR_NO_DAEMON if this node's daemon has gone.
 * COLLD_ERR_ARGUMENT if `survivors` is NULL or this rank has already shrunk `broken`. COLLD_ERR_LIMIT and
 * COLLD_ERR_SYSTEM as for colld_join. */
colld_status colld_shrink(colld_group *broken, colld_group **survivors);

/* Returns the number of lost ranks in `group`, or -1 on failure. Writes up to `capacity` of them to `ranks`,
 * in ascending order. `ranks` may be NULL if `capacity` is 0.
 *
 * Before colld_shrink, this reports only the ranks whose loss broke the group, and waits for the local daemon
 * to answer. After colld_shrink, it reports every rank that was left out. */
int colld_lost_ranks(colld_group *group, int *ranks, int capacity);

/* Returns the number of calls that this rank has completed in `group`, or 0 if `group` is invalid. The count
 * includes calls that ended in a mismatch, but not calls that failed because the group broke. Does not wait
 * for other ranks. */
uint64_t colld_completed(colld_group *group);

/* Returns the number of calls in `broken` that every survivor had completed at the time of colld_shrink. Some
 * survivors may have completed more. Returns 0 until colld_shrink has succeeded on `broken`. */
uint64_t colld_completed_by_all(colld_group *broken);

/* Leaves the group and releases the handle, which must not be used again. Does nothing if `group` is NULL.
 * Does not wait for other ranks. If they make a call that needs this rank, it fails with COLLD_ERR_RANK_LOST.
 *
 * This rank's unfinished calls fail with COLLD_ERR_ABORTED. The caller must still release their requests with
 * colld_wait, and the group's plans with colld_plan_free. */
void colld_leave(colld_group *group);

/* Returns this rank's number in the group, or -1 if `group` is NULL. Never blocks. */
int colld_rank(const colld_group *group);

/* Returns the number of ranks in the group, or -1 if `group` is NULL. Never blocks. */
int colld_size(const colld_group *group);

/* Sets how long this rank may wait or poll for one call in `group`. When that time has passed, the call fails
 * with COLLD_ERR_TIMEOUT and the group breaks. The default is COLLD_TIMEOUT from the environment, or no
 * limit. No other rank is involved in setting it.
 *
 * `milliseconds` must be positive, or -1 for no limit. Any other value gives COLLD_ERR_ARGUMENT. */
colld_status colld_set_timeout(colld_group *group, int milliseconds);

/* Installs a callback that runs about once a millisecond, or more often, while a thread waits in colld. That
 * includes joins. Use it to keep other work moving, such as MPI's progress engine. The process has one
 * callback: a new one replaces the old, and NULL removes it.
 *
 * The callback runs on the waiting thread, so several threads may run it at once. It receives `context`,
 * which the caller still owns. It must not call any colld function except colld_stay_awake. */
void colld_set_idle(void (*callback)(void *context), void *context);

/* Call this from the idle callback when its work cannot wait a millisecond. Instead of sleeping, the waiting
 * thread then yields its core and runs the callback again. The effect lasts until that next run. */
void colld_stay_awake(void);

/* GPUs
 *
 * Any buffer of a collective, send or receive may be CUDA device or managed memory. colld tells that from the
 * pointer. Without a stream, the input must be ready when the call is made, and the output is complete when
 * it has finished. */

/* For colld_set_stream. */
#define COLLD_NO_STREAM ((void *)-1) /* NOLINT(performance-no-int-to-ptr) */

/* Puts this rank's later calls in `group` on a CUDA stream, a cudaStream_t or CUstream. NULL is the default
 * stream, and COLLD_NO_STREAM ends this. No other rank is involved.
 *
 * A call then starts after the work that is already on the stream, and later work sees its result. A
 * non-blocking call returns without waiting for any of that. Its request must still be passed to colld_wait,
 * which reports any error, even one in the arguments. A call that fails lets the stream go on. The calls run
 * one at a time and in order, sends and receives included. They do not signal colld_descriptor.
 *
 * First waits for any unfinished collectives on GPU memory that were made without a stream. The first stream
 * starts a thread, which ends with colld_leave. Fails with COLLD_ERR_ARGUMENT if the process
 * has not loaded the CUDA driver. */
colld_status colld_set_stream(colld_group *group, void *stream);

/* Memory */

/* Allocates `bytes` of memory, aligned to 64 bytes, that can be shared with the daemon. A non-blocking call
 * on such memory needs no extra copy, and finishes while this process computes or sleeps. A forked child
 * shares the memory with its parent instead of getting a copy.
 *
 * Works before a join and without a daemon. Returns NULL on failure, and sets colld_last_error. The caller
 * releases the memory with colld_free. */
void *colld_alloc(size_t bytes);

/* Frees memory from colld_alloc. Does nothing if `memory` is NULL. Does not wait for calls that are still
 * using the memory: it is released when the last of them ends. Passing any other pointer, or freeing twice,
 * only sets colld_last_error. */
void colld_free(void *memory);

/* Collectives
 *
 * The following rules apply to every collective. "size" means the number of ranks in the group.
 *
 * Order: every rank must make a group's calls in the same order, with the same type, op and root, and with
 * matching counts. Ranks may differ in whether a call blocks and whether it is in place.
 *
 * Blocking: if `request` is NULL, the function returns when this call and all of the rank's earlier calls in
 * the group have finished. Otherwise it starts the call, stores a request in `*request` and returns without
 * waiting for other ranks. The caller must release the request with colld_wait. If the function fails, there
 * is no request.
 *
 * Buffers: any host or CUDA memory works, at any alignment. A buffer with no elements may be NULL. Until the
 * call returns or its request is released, do not modify `src`, do not access `dst`, and do not free either
 * except with colld_free. `src` and `dst` must not overlap, except as each function describes. The
 * variable-count (v) functions accept any overlap between them, and then copy the input first.
 *
 * Counts: counts and offsets are in elements of `type`, and may be 0. A block is the part of a buffer that
 * comes from or goes to one rank. Arrays of counts and offsets have size entries, and are read before the
 * function returns. If an array of offsets is NULL, the blocks are contiguous and in rank order. The blocks
 * of an output buffer must not overlap one another.
 *
 * Errors that leave the group usable: a rank that passes an invalid argument gets COLLD_ERR_ARGUMENT, and the
 * other ranks get COLLD_ERR_MISMATCH. If the ranks' arguments disagree, all get COLLD_ERR_MISMATCH. If a
 * rank's buffers cannot be copied or shared with the daemon, it gets COLLD_ERR_LIMIT or COLLD_ERR_SYSTEM, and
 * the others get COLLD_ERR_MISMATCH. No output is written in these cases.
 *
 * Errors that break the group: COLLD_ERR_RANK_LOST, COLLD_ERR_NO_DAEMON, COLLD_ERR_TIMEOUT and
 * COLLD_ERR_ABORTED. So do COLLD_ERR_LIMIT for too many unfinished calls or for the daemon's own buffers, and
 * other cases of COLLD_ERR_SYSTEM. The call may then have succeeded on some ranks. Where it failed, `dst` may
 * be partly written. */

/* Finishes once every rank has entered the barrier. */
colld_status colld_barrier(colld_group *group, colld_request **request);

/* Finishes on `root` only after every rank has entered the call. It is implemented as a barrier that also
 * checks that all ranks passed the same root. */
colld_status colld_fanin(colld_group *group, int root, colld_request **request);

/* Finishes on each rank only after `root` has entered the call. It is implemented as a barrier that also
 * checks that all ranks passed the same root. */
colld_status colld_fanout(colld_group *group, int root, colld_request **request);

/* Copies `count` elements from `buffer` on `root` to `buffer` on every other rank. */
colld_status colld_bcast(colld_group *group, void *buffer, size_t count, colld_type type, int root,
                         colld_request **request);

/* Reduces the `src` of all ranks with `op`, element by element, and stores the result in `dst` on every rank.
 * `src` and `dst` each hold `count` elements.
 *
 * In place: pass COLLD_IN_PLACE or `dst` as `src`. The input is then read from `dst`. */
colld_status colld_allreduce(colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                             colld_op op, colld_request **request);

/* Reduces the `src` of all ranks with `op`, element by element, and stores the result in `dst` on `root`.
 * `src` and `dst` each hold `count` elements. `dst` is ignored on the other ranks.
 *
 * In place, on the root only: pass COLLD_IN_PLACE or `dst` as `src`. The input is then read from `dst`. */
colld_status colld_reduce(colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                          colld_op op, int root, colld_request **request);

/* Inclusive prefix reduction: `dst` on rank r receives the reduction of `src` over ranks 0 to r. `src` and
 * `dst` each hold `count` elements.
 *
 * In place: pass COLLD_IN_PLACE or `dst` as `src`. The input is then read from `dst`. */
colld_status colld_scan(colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                        colld_op op, colld_request **request);

/* Exclusive prefix reduction: `dst` on rank r receives the reduction of `src` over ranks 0 to r - 1. `dst` on
 * rank 0 is not changed. `src` and `dst` each hold `count` elements.
 *
 * In place: pass COLLD_IN_PLACE or `dst` as `src`. The input is then read from `dst`. */
colld_status colld_exscan(colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                          colld_op op, colld_request **request);

/* Reduces the `src` of all ranks with `op`, and stores block r of the result in `dst` on rank r, like
 * MPI_Reduce_scatter_block. `src` holds size * `count` elements, and `dst` holds `count`.
 *
 * In place: pass COLLD_IN_PLACE or `dst` as `src`. `dst` then holds the whole input, and the result is
 * written at its start. Alternatively, `dst` may point to this rank's own block of `src`. */
colld_status colld_reduce_scatter(colld_group *group, const void *src, void *dst, size_t count,
                                  colld_type type, colld_op op, colld_request **request);

/* Like colld_reduce_scatter, but block r has counts[r] elements, as in MPI_Reduce_scatter. Every rank passes
 * the same `counts`. `src` holds all the blocks contiguously, and `dst` on rank r holds counts[r] elements.
 *
 * In place: as for colld_reduce_scatter. */
colld_status colld_reduce_scatterv(colld_group *group, const void *src, void *dst, const size_t *counts,
                                   colld_type type, colld_op op, colld_request **request);

/* Copies the `src` of each rank r to block r of `dst` on every rank. `src` holds `count` elements, and `dst`
 * holds size * `count`.
 *
 * In place: pass COLLD_IN_PLACE, or the address of this rank's own block of `dst`, as `src`. The input is
 * then read from that block. */
colld_status colld_allgather(colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                             colld_request **request);

/* Like colld_allgather, but the blocks may differ in length. `src` holds `count` elements. The data of rank r
 * is stored at offsets[r] in `dst`. On every rank, counts[r] must equal the `count` that rank r passes.
 *
 * In place: as for colld_allgather. With COLLD_IN_PLACE, `count` is ignored. */
colld_status colld_allgatherv(colld_group *group, const void *src, size_t count, void *dst,
                              const size_t *counts, const size_t *offsets, colld_type type,
                              colld_request **request);

/* Copies the `src` of each rank r to block r of `dst` on `root`. `src` holds `count` elements, and `dst`
 * holds size * `count`. `dst` is ignored on the other ranks.
 *
 * In place, on the root only: pass COLLD_IN_PLACE, or the address of the root's own block of `dst`, as `src`.
 * That block must already hold the root's data. */
colld_status colld_gather(colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                          int root, colld_request **request);

/* Like colld_gather, but the blocks may differ in length. `src` holds `count` elements. The data of rank r is
 * stored at offsets[r] in the root's `dst`, and counts[r] must equal the `count` that rank r passes. `dst`,
 * `counts` and `offsets` are ignored on the other ranks.
 *
 * In place: as for colld_gather. With COLLD_IN_PLACE, the root's `count` is ignored. */
colld_status colld_gatherv(colld_group *group, const void *src, size_t count, void *dst, const size_t *counts,
                           const size_t *offsets, colld_type type, int root, colld_request **request);

/* Copies block r of `src` on `root` to `dst` on rank r. `src` holds size * `count` elements, and `dst` holds
 * `count`. `src` is ignored on the other ranks.
 *
 * In place, on the root only: pass COLLD_IN_PLACE, or the address of the root's own block of `src`, as `dst`.
 * The root's block then stays where it is. */
colld_status colld_scatter(colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                           int root, colld_request **request);

/* Like colld_scatter, but the blocks may differ in length. Rank r receives the counts[r] elements at
 * offsets[r] in the root's `src`. `dst` holds `count` elements, and on rank r `count` must equal the root's
 * counts[r]. `src`, `counts` and `offsets` are ignored on the other ranks.
 *
 * In place: as for colld_scatter. With COLLD_IN_PLACE, the root's `count` is ignored. */
colld_status colld_scatterv(colld_group *group, const void *src, const size_t *counts, const size_t *offsets,
                            void *dst, size_t count, colld_type type, int root, colld_request **request);

/* Copies block r of `src` on each rank s to block s of `dst` on rank r. `src` and `dst` each hold size *
 * `count` elements.
 *
 * In place: pass COLLD_IN_PLACE or `dst` as `src`. The input is then read from `dst`. */
colld_status colld_alltoall(colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                            colld_request **request);

/* Like colld_alltoall, but the blocks may differ in length. This rank sends rank r the src_counts[r] elements
 * at src_offsets[r] in `src`. It receives dst_counts[r] elements from rank r, at dst_offsets[r] in `dst`.
 * Each count sent must equal the count that its receiver expects.
 *
 * In place: pass COLLD_IN_PLACE as `src`. The input is then read from `dst`, as described by `dst_counts` and
 * `dst_offsets`. `src_counts` and `src_offsets` are ignored. */
colld_status colld_alltoallv(colld_group *group, const void *src, const size_t *src_counts,
                             const size_t *src_offsets, void *dst, const size_t *dst_counts,
                             const size_t *dst_offsets, colld_type type, colld_request **request);

/* Messages
 *
 * A send matches a receive that has the same two ranks and the same `tag`, which is any number from 0 up.
 * Messages with the same ranks and tag match in the order in which they were started. They have no order
 * relative to other messages or to collectives. A rank may send to itself.
 *
 * A send finishes only after its receive has been started. If `request` is NULL, the function returns when
 * the message has finished. Otherwise it does not wait for the peer, and the caller must release the request
 * with colld_wait. colld_descriptor does not report messages. The rules for buffers are those of a
 * collective.
 *
 * If the two ends differ in `count` or `type`, both get COLLD_ERR_MISMATCH and nothing is written. If one
 * passes an invalid buffer, count or type, it gets COLLD_ERR_ARGUMENT and the other COLLD_ERR_MISMATCH. An
 * invalid `peer` or `tag` gives COLLD_ERR_ARGUMENT, and matches nothing.
 *
 * If the peer has died or left, the message fails with COLLD_ERR_RANK_LOST. Messages between other ranks go
 * on. Any other failure that breaks the group fails all its messages, and a message that times out breaks the
 * group. */

/* Sends `count` elements from `buffer` to rank `peer`. */
colld_status colld_send(colld_group *group, const void *buffer, size_t count, colld_type type, int peer,
                        int tag, colld_request **request);

/* Receives `count` elements into `buffer` from rank `peer`.
 *
 * If `peer` is COLLD_ANY_RANK, the receive takes a message with this tag from whichever rank has sent one. It
 * gets its sender only while a thread of this process waits in colld, for any call. So do later receives with
 * the same tag. If no message is waiting, it fails with COLLD_ERR_RANK_LOST once any rank has died, or all
 * others have left. */
colld_status colld_recv(colld_group *group, void *buffer, size_t count, colld_type type, int peer, int tag,
                        colld_request **request);

/* Returns the sender of the receive that the calling thread last finished, in colld_recv or colld_wait.
 * Returns COLLD_ANY_RANK if that receive failed before it had a sender, or if there has been none. */
int colld_last_source(void);

/* Support for libraries built on colld, such as the MPI shim */

/* Call this instead of a collective that this rank cannot make, for example because the calling library has
 * rejected its arguments. The matching call then fails on the other ranks with COLLD_ERR_MISMATCH, and the
 * group stays usable.
 *
 * Does not wait for other ranks, and creates no request. Returns COLLD_OK, or one of the errors that break
 * the group. */
colld_status colld_forfeit(colld_group *group);

/* Call this instead of a reduction that the caller runs outside colld, such as one with a user-defined op. It
 * is a barrier that matches only another colld_external_reduction. So if some ranks run the reduction in
 * colld and others do not, all get COLLD_ERR_MISMATCH.
 *
 * `sequence` is a counter of the caller's choice. The ranks also get COLLD_ERR_MISMATCH if their values
 * differ modulo 28. Blocking, `request` and other errors are as for any collective. */
colld_status colld_external_reduction(colld_group *group, uint64_t sequence, colld_request **request);

typedef enum colld_reduction {
    COLLD_REDUCTION_ALLREDUCE,
    COLLD_REDUCTION_REDUCE,
    COLLD_REDUCTION_SCAN,
    COLLD_REDUCTION_EXSCAN,
    COLLD_REDUCTION_REDUCE_SCATTER,
    COLLD_REDUCTION_REDUCE_SCATTERV,
} colld_reduction;

/* Like colld_external_reduction, but the ranks must also agree on the `kind` of reduction, on the `bytes` of
 * each rank's input, and on `root` if the kind has one. Errors and "collctl why" show it as that reduction.
 *
 * If `gathered` is not NULL, the call also collects every rank's `src` there, in rank order, for the caller
 * to reduce. `sequence` is then ignored. Either all ranks pass NULL, or none does. */
colld_status colld_custom_reduction(colld_group *group, colld_reduction kind, const void *src, void *gathered,
                                    size_t bytes, int root, uint64_t sequence, colld_request **request);

/* Waits until this rank can start one more non-blocking call without exceeding calls_in_flight, the limit on
 * unfinished calls. A `timeout_ms` of 0 polls, and -1 waits without a limit. Releases no request.
 *
 * Returns COLLD_OK if there is room or the group is broken, and COLLD_PENDING if `timeout_ms` passes
 * first. */
colld_status colld_wait_for_room(colld_group *group, int timeout_ms);

/* While this is enabled, the calling thread promises that each call that it starts or waits for will be
 * waited for until it has finished, with only brief pauses. Other ranks are held up during those pauses,
 * so waiting for anything else that depends on those ranks can deadlock.
 *
 * A non-blocking call is then as fast as a blocking one, and needs no copy of its buffers. This lets a
 * language binding wait in short steps, and handle signals in between. */
void colld_promise_wait(int enabled);

/* Declares that no thread of this process can start a call until one of those that are being waited for has
 * finished. It holds for 200 ms, so call it between the steps of a wait. "collctl why" needs this to be sure
 * of a deadlock in a process that has more than one thread. */
void colld_declare_all_waiting(void);

/* Lets some blocking calls return before the other ranks have made them, as MPI does. This is off by default.
 * It applies to the root of a bcast or scatter, and to the other ranks of a reduce or gather, if the root's
 * buffer has at most 64 KiB. Such a call may return as soon as its input has been copied.
 *
 * If the call fails after that, colld_early_error or colld_flush returns its error. Of several such errors,
 * only the first is kept. Call colld_flush before colld_leave.
 *
 * Such calls count as unfinished. If they leave no room for the next call, it waits for the other ranks, even
 * if it is non-blocking or colld_forfeit. colld_wait_for_room tells whether there is room. */
colld_status colld_set_early_return(colld_group *group, int enabled);

/* Returns the error of a call that returned early and is known to have failed, or else COLLD_OK. Each error
 * is returned once. Never waits. A call's outcome is known at the latest when a later call has finished. */
colld_status colld_early_error(colld_group *group);

/* Waits for the calls that have returned early, and then does colld_early_error. */
colld_status colld_flush(colld_group *group);

/* Like colld_join_within, for a group whose ranks all belong to `parent`. `first` is the rank in `parent` of
 * the new group's rank 0, and must be the same on every rank. The join then involves only the new group's own
 * nodes. The other ranks of `parent` take no part, and `parent` may be broken. */
colld_status colld_join_subgroup(colld_group *parent, int first, const char *name, int rank, int size,
                                 int milliseconds, colld_group **group);

/* Completion */

/* Waits up to `timeout_ms` for a non-blocking call to finish. 0 polls, and -1 waits without a limit. The
 * group's own timeout still applies. Requests may be waited for in any order.
 *
 * Returns COLLD_PENDING if the call is still running, and the request stays valid. Otherwise returns the
 * status of the call and releases the request, which must not be used again. The buffers then belong to the
 * caller again. Returns COLLD_ERR_ARGUMENT if `request` is NULL. */
colld_status colld_wait(colld_request *request, int timeout_ms);

/* Stores in `*fd` a file descriptor for an event loop. It becomes readable when a non-blocking call finishes
 * or fails, provided the call was started after the first colld_descriptor on the group. Read and discard the
 * available bytes, then poll each request with colld_wait. Reads never block. They return end-of-file once
 * the group is broken.
 *
 * The group owns the descriptor, and colld_leave closes it. The first call waits for the local daemon to
 * answer, and later calls return the same descriptor.
 *
 * Errors: COLLD_ERR_ARGUMENT if `fd` is NULL. COLLD_ERR_NO_DAEMON if the daemon has gone. COLLD_ERR_SYSTEM if
 * this process or the daemon runs out of file descriptors. */
colld_status colld_descriptor(colld_group *group, int *fd);

/* Persistent calls
 *
 * Each colld_prepare_ function takes the arguments of the collective with the same name, and stores a plan in
 * `*plan`. colld_start runs the plan, any number of times. The caller releases it with colld_plan_free.
 *
 * Preparing involves no other rank. The plan keeps copies of the counts and offsets, but only pointers to the
 * buffers, which must be valid at each start.
 *
 * Preparing fails with COLLD_ERR_ARGUMENT if `group` or `plan` is NULL, and with COLLD_ERR_SYSTEM if memory
 * runs out. Any other invalid argument is reported by each colld_start, so that the call fails on every
 * rank. */

/* Runs the prepared call. Blocking, `request` and errors are as for the collective itself. Other ranks may
 * make the matching call with or without a plan. The plan's group must not have been left. Returns
 * COLLD_ERR_ARGUMENT if `plan` is NULL. */
colld_status colld_start(const colld_plan *plan, colld_request **request);

/* Frees a plan. Calls that were started from it keep running. Does nothing if `plan` is NULL. May be called
 * before or after colld_leave. */
void colld_plan_free(colld_plan *plan);

/* Prepares a persistent colld_barrier. */
colld_status colld_prepare_barrier(colld_group *group, colld_plan **plan);

/* Prepares a persistent colld_fanin. */
colld_status colld_prepare_fanin(colld_group *group, int root, colld_plan **plan);

/* Prepares a persistent colld_fanout. */
colld_status colld_prepare_fanout(colld_group *group, int root, colld_plan **plan);

/* Prepares a persistent colld_bcast. */
colld_status colld_prepare_bcast(colld_group *group, void *buffer, size_t count, colld_type type, int root,
                                 colld_plan **plan);

/* Prepares a persistent colld_allreduce. */
colld_status colld_prepare_allreduce(colld_group *group, const void *src, void *dst, size_t count,
                                     colld_type type, colld_op op, colld_plan **plan);

/* Prepares a persistent colld_reduce. */
colld_status colld_prepare_reduce(colld_group *group, const void *src, void *dst, size_t count,
                                  colld_type type, colld_op op, int root, colld_plan **plan);

/* Prepares a persistent colld_scan. */
colld_status colld_prepare_scan(colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                                colld_op op, colld_plan **plan);

/* Prepares a persistent colld_exscan. */
colld_status colld_prepare_exscan(colld_group *group, const void *src, void *dst, size_t count,
                                  colld_type type, colld_op op, colld_plan **plan);

/* Prepares a persistent colld_reduce_scatter. */
colld_status colld_prepare_reduce_scatter(colld_group *group, const void *src, void *dst, size_t count,
                                          colld_type type, colld_op op, colld_plan **plan);

/* Prepares a persistent colld_reduce_scatterv. */
colld_status colld_prepare_reduce_scatterv(colld_group *group, const void *src, void *dst,
                                           const size_t *counts, colld_type type, colld_op op,
                                           colld_plan **plan);

/* Prepares a persistent colld_allgather. */
colld_status colld_prepare_allgather(colld_group *group, const void *src, void *dst, size_t count,
                                     colld_type type, colld_plan **plan);

/* Prepares a persistent colld_allgatherv. */
colld_status colld_prepare_allgatherv(colld_group *group, const void *src, size_t count, void *dst,
                                      const size_t *counts, const size_t *offsets, colld_type type,
                                      colld_plan **plan);

/* Prepares a persistent colld_gather. */
colld_status colld_prepare_gather(colld_group *group, const void *src, void *dst, size_t count,
                                  colld_type type, int root, colld_plan **plan);

/* Prepares a persistent colld_gatherv. */
colld_status colld_prepare_gatherv(colld_group *group, const void *src, size_t count, void *dst,
                                   const size_t *counts, const size_t *offsets, colld_type type, int root,
                                   colld_plan **plan);

/* Prepares a persistent colld_scatter. */
colld_status colld_prepare_scatter(colld_group *group, const void *src, void *dst, size_t count,
                                   colld_type type, int root, colld_plan **plan);

/* Prepares a persistent colld_scatterv. */
colld_status colld_prepare_scatterv(colld_group *group, const void *src, const size_t *counts,
                                    const size_t *offsets, void *dst, size_t count, colld_type type, int root,
                                    colld_plan **plan);

/* Prepares a persistent colld_alltoall. */
colld_status colld_prepare_alltoall(colld_group *group, const void *src, void *dst, size_t count,
                                    colld_type type, colld_plan **plan);

/* Prepares a persistent colld_alltoallv. */
colld_status colld_prepare_alltoallv(colld_group *group, const void *src, const size_t *src_counts,
                                     const size_t *src_offsets, void *dst, const size_t *dst_counts,
                                     const size_t *dst_offsets, colld_type type, colld_plan **plan);

#ifdef __cplusplus
}
#endif

#endif
