/* colld: collectives that a daemon runs for you.
 *
 * Every function is thread-safe. Threads that share a group take turns in it, and every rank must
 * issue a group's calls in the same order. */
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
    COLLD_PENDING, /* colld_wait only: the call is still running */
    COLLD_ERR_ARGUMENT, /* this rank passed something invalid; the group lives on */
    COLLD_ERR_NO_DAEMON, /* this node's daemon cannot be reached, or has gone */
    COLLD_ERR_MISMATCH, /* ranks disagree, or another passed something invalid; the group lives on */
    COLLD_ERR_RANK_LOST, /* a rank died or left, or its node was lost */
    COLLD_ERR_TIMEOUT,
    COLLD_ERR_ABORTED,
    COLLD_ERR_LIMIT,
    COLLD_ERR_DENIED,
    COLLD_ERR_SYSTEM,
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
    COLLD_BOOL, /* one byte; any but 0 is true, and results are 0 or 1 */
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
    /* The same with an index of the value's type, as in Fortran. */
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

/* Where MPI takes MPI_IN_PLACE, with the same meaning. */
#define COLLD_IN_PLACE ((void *)1)

/* This thread's last failure, as a sentence. Valid until the thread's next failure. */
const char *colld_last_error(void);

/* Returns once `size` ranks of this user, on any nodes, have joined `name`. */
colld_status colld_join(const char *name, int rank, int size, colld_group **group);

/* The same, with a timeout for the join alone. */
colld_status colld_join_within(const char *name, int rank, int size, int milliseconds, colld_group **group);

/* Says whether this node's daemon answers, and involves no other rank. */
colld_status colld_probe(void);

/* Joins with the name, rank and size that the launcher left in the environment. */
colld_status colld_join_env(colld_group **group);

/* Every rank of `parent` calls this. Those that pass the same `color` get a group of their own, ranked by
 * `key` and then by their rank in `parent`. A negative color gets NULL. */
colld_status colld_split(colld_group *parent, int color, int key, colld_group **group);

/* Breaks the group: every rank's unfinished and later calls fail with COLLD_ERR_ABORTED, this rank's name and
 * `reason`, which may be NULL. It does not wait its turn, so another thread may be blocked in the group. */
colld_status colld_abort(colld_group *group, const char *reason);

/* Every survivor of a broken group calls this, and those that can reach one another get one new group, in
 * their old order. Ranks that have not come within the timeout are left out. It breaks a group that is not
 * broken yet. `broken` must still be left. */
colld_status colld_shrink(colld_group *broken, colld_group **survivors);

/* Writes the first `capacity` of the group's lost ranks in ascending order, and returns how many there are,
 * or -1. After colld_shrink these are all that it left out; before, only those that broke the group. */
int colld_lost_ranks(colld_group *group, int *ranks, int capacity);

/* How many of the group's calls this rank has completed, and how many every survivor had when it was shrunk.
 * The second is 0 until then. */
uint64_t colld_completed(colld_group *group);
uint64_t colld_completed_by_all(colld_group *broken);

/* Abandons this rank's unfinished calls and leaves. Accepts NULL. */
void colld_leave(colld_group *group);

int colld_rank(const colld_group *group);
int colld_size(const colld_group *group);

/* The longest that a call may be waited for before it breaks the group; -1 for no limit. */
colld_status colld_set_timeout(colld_group *group, int milliseconds);

/* Called now and then in every wait and join, for a caller that must keep something else moving.
 * The callback must call nothing of colld's but colld_stay_awake. NULL removes it. */
void colld_set_idle(void (*callback)(void *context), void *context);

/* For the idle callback, when its own work cannot wait a millisecond: the thread does not sleep, but yields
 * its core and runs the callback again. */
void colld_stay_awake(void);

/* Memory that the daemon can read and write while this process is busy or asleep, aligned to 64
 * bytes. NULL on failure. Works before a join, and with no daemon. */
void *colld_alloc(size_t bytes);
/* A block that calls are still using is released when the last of them ends. */
void colld_free(void *memory);

/* With a NULL `request` a call blocks; otherwise it returns at once, and its buffers belong to colld until
 * colld_wait releases the request.
 *
 * Counts and offsets are in elements. Where a buffer has a block for each rank, `count` is that of one block.
 * `counts` and `offsets` have an entry for each rank, and are read before the call returns. NULL `offsets`
 * put the blocks back to back. Arguments that only the root has are ignored elsewhere. */

colld_status colld_barrier(colld_group *group, colld_request **request);
/* The root returns after every rank has entered, and every rank after the root has. */
colld_status colld_fanin(colld_group *group, int root, colld_request **request);
colld_status colld_fanout(colld_group *group, int root, colld_request **request);

colld_status colld_bcast(colld_group *group, void *buffer, size_t count, colld_type type, int root,
                         colld_request **request);

/* In these, src == dst also means in place. */
colld_status colld_allreduce(colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                             colld_op op, colld_request **request);
colld_status colld_reduce(colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                          colld_op op, int root, colld_request **request);
/* Rank r gets the reduction over ranks 0 to r. */
colld_status colld_scan(colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                        colld_op op, colld_request **request);
/* The same over ranks 0 to r - 1. Rank 0's `dst` is left as it is. */
colld_status colld_exscan(colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                          colld_op op, colld_request **request);
colld_status colld_reduce_scatter(colld_group *group, const void *src, void *dst, size_t count,
                                  colld_type type, colld_op op, colld_request **request);
colld_status colld_reduce_scatterv(colld_group *group, const void *src, void *dst, const size_t *counts,
                                   colld_type type, colld_op op, colld_request **request);

colld_status colld_allgather(colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                             colld_request **request);
colld_status colld_allgatherv(colld_group *group, const void *src, size_t count, void *dst,
                              const size_t *counts, const size_t *offsets, colld_type type,
                              colld_request **request);
colld_status colld_gather(colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                          int root, colld_request **request);
colld_status colld_gatherv(colld_group *group, const void *src, size_t count, void *dst, const size_t *counts,
                           const size_t *offsets, colld_type type, int root, colld_request **request);
colld_status colld_scatter(colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                           int root, colld_request **request);
colld_status colld_scatterv(colld_group *group, const void *src, const size_t *counts, const size_t *offsets,
                            void *dst, size_t count, colld_type type, int root, colld_request **request);
colld_status colld_alltoall(colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                            colld_request **request);
colld_status colld_alltoallv(colld_group *group, const void *src, const size_t *src_counts,
                             const size_t *src_offsets, void *dst, const size_t *dst_counts,
                             const size_t *dst_offsets, colld_type type, colld_request **request);

/* Takes the place of a call that this rank cannot make, as a bad argument does: the call fails on the other
 * ranks with COLLD_ERR_MISMATCH, and the group lives on. It returns at once. */
colld_status colld_forfeit(colld_group *group);

/* Takes the place of a reduction that the caller runs by other means, such as one with a user-defined op. It
 * is a barrier that matches only itself, so ranks that would go different ways get COLLD_ERR_MISMATCH. They
 * also get that if their `sequence`, a count of the caller's choice, differs by other than a multiple of 28.
 */
colld_status colld_external_reduction(colld_group *group, uint64_t sequence, colld_request **request);

/* Returns COLLD_OK once one more non-blocking call would stay within the limit on unfinished calls, or the
 * group is broken, and COLLD_PENDING if `timeout_ms` passes first. 0 polls and -1 waits for ever. It releases
 * no request. */
colld_status colld_wait_for_room(colld_group *group, int timeout_ms);

/* 0 polls and -1 waits for ever. COLLD_PENDING leaves the request valid; any other result releases it. */
colld_status colld_wait(colld_request *request, int timeout_ms);

/* A descriptor for an event loop. It becomes readable when a non-blocking call that was posted after this
 * has finished or failed: read and discard what is there, then poll the requests with colld_wait. It reads
 * as ended once the group is broken. It belongs to the group, and colld_leave closes it. */
colld_status colld_descriptor(colld_group *group, int *fd);

/* Persistent calls. Preparing one involves no other rank, and keeps copies of its counts and offsets. A bad
 * argument is reported by each start, so that it fails on every rank. */

/* Makes the call, as if by its own function. The group must not have been left. */
colld_status colld_start(const colld_plan *plan, colld_request **request);
/* Calls that have been started carry on. Accepts NULL. */
void colld_plan_free(colld_plan *plan);

colld_status colld_prepare_barrier(colld_group *group, colld_plan **plan);
colld_status colld_prepare_fanin(colld_group *group, int root, colld_plan **plan);
colld_status colld_prepare_fanout(colld_group *group, int root, colld_plan **plan);
colld_status colld_prepare_bcast(colld_group *group, void *buffer, size_t count, colld_type type, int root,
                                 colld_plan **plan);
colld_status colld_prepare_allreduce(colld_group *group, const void *src, void *dst, size_t count,
                                     colld_type type, colld_op op, colld_plan **plan);
colld_status colld_prepare_reduce(colld_group *group, const void *src, void *dst, size_t count,
                                  colld_type type, colld_op op, int root, colld_plan **plan);
colld_status colld_prepare_scan(colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                                colld_op op, colld_plan **plan);
colld_status colld_prepare_exscan(colld_group *group, const void *src, void *dst, size_t count,
                                  colld_type type, colld_op op, colld_plan **plan);
colld_status colld_prepare_reduce_scatter(colld_group *group, const void *src, void *dst, size_t count,
                                          colld_type type, colld_op op, colld_plan **plan);
colld_status colld_prepare_reduce_scatterv(colld_group *group, const void *src, void *dst,
                                           const size_t *counts, colld_type type, colld_op op,
                                           colld_plan **plan);
colld_status colld_prepare_allgather(colld_group *group, const void *src, void *dst, size_t count,
                                     colld_type type, colld_plan **plan);
colld_status colld_prepare_allgatherv(colld_group *group, const void *src, size_t count, void *dst,
                                      const size_t *counts, const size_t *offsets, colld_type type,
                                      colld_plan **plan);
colld_status colld_prepare_gather(colld_group *group, const void *src, void *dst, size_t count,
                                  colld_type type, int root, colld_plan **plan);
colld_status colld_prepare_gatherv(colld_group *group, const void *src, size_t count, void *dst,
                                   const size_t *counts, const size_t *offsets, colld_type type, int root,
                                   colld_plan **plan);
colld_status colld_prepare_scatter(colld_group *group, const void *src, void *dst, size_t count,
                                   colld_type type, int root, colld_plan **plan);
colld_status colld_prepare_scatterv(colld_group *group, const void *src, const size_t *counts,
                                    const size_t *offsets, void *dst, size_t count, colld_type type, int root,
                                    colld_plan **plan);
colld_status colld_prepare_alltoall(colld_group *group, const void *src, void *dst, size_t count,
                                    colld_type type, colld_plan **plan);
colld_status colld_prepare_alltoallv(colld_group *group, const void *src, const size_t *src_counts,
                                     const size_t *src_offsets, void *dst, const size_t *dst_counts,
                                     const size_t *dst_offsets, colld_type type, colld_plan **plan);

#ifdef __cplusplus
}
#endif

#endif
