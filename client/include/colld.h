/* colld: collectives that a daemon runs for you.
 *
 * Every function is thread-safe. Threads that share a group take turns in it, and every rank must
 * issue a group's calls in the same order. */
#ifndef COLLD_H
#define COLLD_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct colld_group colld_group;
typedef struct colld_request colld_request;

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

/* As `src`: the input is in `dst`. */
#define COLLD_IN_PLACE ((void *)1)

/* This thread's last failure, as a sentence. Valid until the thread's next failure. */
const char *colld_last_error(void);

/* Returns once `size` ranks of this user, on any nodes, have joined `name`. */
colld_status colld_join(const char *name, int rank, int size, colld_group **group);

/* Joins with the name, rank and size that the launcher left in the environment. */
colld_status colld_join_env(colld_group **group);

/* Abandons this rank's unfinished calls and leaves. Accepts NULL. */
void colld_leave(colld_group *group);

int colld_rank(const colld_group *group);
int colld_size(const colld_group *group);

/* The longest that a call may be waited for before it breaks the group; -1 for no limit. */
colld_status colld_set_timeout(colld_group *group, int milliseconds);

/* Called now and then in every wait and join, for a caller that must keep something else moving.
 * The callback must not call colld. NULL removes it. */
void colld_set_idle(void (*callback)(void *context), void *context);

/* Memory that the daemon can read and write while this process is busy or asleep, aligned to 64
 * bytes. NULL on failure. Works before a join, and with no daemon. */
void *colld_alloc(size_t bytes);
void colld_free(void *memory);

/* With a NULL `request` a call blocks; otherwise it returns at once, and its buffers belong to
 * colld until colld_wait releases the request. Counts are in elements. */
colld_status colld_barrier(colld_group *group, colld_request **request);
colld_status colld_bcast(colld_group *group, void *buffer, size_t count, colld_type type, int root,
                         colld_request **request);
/* src == dst also means in place. */
colld_status colld_allreduce(colld_group *group, const void *src, void *dst, size_t count, colld_type type,
                             colld_op op, colld_request **request);

/* 0 polls and -1 waits for ever. COLLD_PENDING leaves the request valid; any other result releases it. */
colld_status colld_wait(colld_request *request, int timeout_ms);

#ifdef __cplusplus
}
#endif

#endif
