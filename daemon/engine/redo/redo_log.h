/* A group's redo log: what this node has contributed to recent calls, for when that cannot be read from the
 * members again. Ranks cannot map it. Under systemd it is part of a memfd that outlives the daemon.
 *
 * It has two parts, and neither grows with the size of a call:
 *
 * - The message that opens each call, with any piggybacked data. A node cannot complete a call before all
 *   nodes have started it, and none has more than EXCHANGES_MAX open. So no node is much further back.
 * - The segments of the last two pipelined calls that needed it. plan.h says which do. A node cannot agree to
 *   a call before all nodes have finished the pipeline of the one before, so two are enough.
 *
 * Each entry gets its stamp last, so a crash leaves it whole or absent. */
#pragma once

#include "daemon/engine/local/layout_ops.h"
#include "daemon/engine/redo/agreement_msg.h"
#include "daemon/resource/account.h"

/* The part of the file that the log may use. Most of it stays a hole. */
#define REDO_LOG_FILE_BYTES ((off_t)3 << 30)

struct redo_log {
    int fd; /* borrowed; -1 if the log need not outlive the daemon */
    uint32_t nodes;
    struct account *account;
    struct redo_head *head;
    struct segment_memory {
        uint8_t *base;
        size_t bytes;
        struct charge charge;
    } memory[2];
};

/* Returns the memory that a group's log takes, apart from its segments. */
size_t redo_log_bytes(uint32_t nodes);

/* Opens the log in `fd`, which is empty or has an earlier daemon's log. With -1, uses private memory. Returns
 * 0 or -errno. Call redo_log_close in either case. */
int redo_log_open(struct redo_log *log, int fd, uint32_t nodes, struct account *account);

/* Accepts a zeroed log. */
void redo_log_close(struct redo_log *log);

struct logged_call {
    _Atomic uint64_t number; /* the stamp */
    uint64_t payload_at, capacity;
    struct agreement_msg msg;
};

/* Logs the message that opens a call, and its payload. `capacity` is that of its exchange. */
void redo_log_put_call(struct redo_log *log, uint64_t number, const struct agreement_msg *msg,
                       size_t capacity);

/* Returns a call's entry, or NULL if it has none. */
const struct logged_call *redo_log_find_call(const struct redo_log *log, uint64_t number);

/* Copies the entry's message and its payload to `msg`. */
void redo_log_read_call(const struct redo_log *log, const struct logged_call *call,
                        struct agreement_msg *msg);

/* Logs the result of a call's search for a mismatch. redo_log_read_call then gives that in place of this
 * node's signatures, so that the search need not be run again. */
void redo_log_put_verdict(struct redo_log *log, uint64_t number, const struct sig_check *verdict);

/* Returns the number of the first segment of a call that has not been logged. */
uint64_t redo_log_segments_end(const struct redo_log *log, uint64_t call);

/* Logs a segment that has been collected, as number `index` of its call. Leaves out its local part.
 * The call's first such segment must be its largest, and makes room for `slots` of them.
 * Later ones overwrite the oldest. Returns 0, -ENOMEM or -EDQUOT. */
int redo_log_put_segment(struct redo_log *log, uint64_t call, uint64_t index, uint64_t slots,
                         const struct segment *segment, struct contribution contribution);

struct logged_segment;

/* Returns a segment's entry, or NULL if it has none or that cannot be mapped. */
const struct logged_segment *redo_log_find_segment(struct redo_log *log, uint64_t call, uint64_t index);

/* Fills in what layout_ops.measure did. */
void logged_segment_measure(const struct redo_log *log, const struct logged_segment *logged,
                            struct segment *segment);

/* Copies the contribution back to the segment's buffer. Returns false if that has another size. */
bool logged_segment_collect(const struct redo_log *log, const struct logged_segment *logged,
                            const struct segment *segment);

/* Counts a crash of the daemon while it was working on `call`. Safe in a signal handler. */
void redo_log_count_crash(const struct redo_log *log, uint64_t call);

/* Returns how many crashes have been counted for the last call that had one, and sets `*call` to that. */
uint64_t redo_log_crashes(const struct redo_log *log, uint64_t *call);
