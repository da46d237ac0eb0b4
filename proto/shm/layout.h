/* The layout of the shared segment: the memory that a group's members (its ranks on one node) share with
 * their daemon.
 *
 * A member posts a call in its next slot. The daemon, if it takes part, answers with a completion. The
 * member then retires the call. Calls are numbered from 1, and are run and retired in order. Data too
 * large for a slot stays in a region (colld_alloc memory), or is copied through a window: a FIFO of a
 * few cells.
 *
 * Each cache line has one writer, except for the futex, the arrivals and the listed regions. A writer fills
 * in the data, and then stores a stamp (the call's number) or a counter with release. A reader loads that
 * with acquire before it reads the rest. Any member can write anywhere, so the daemon copies what it reads
 * before checking it, and a wrong value can harm only that group. */
#pragma once

#include <stdalign.h>
#include <stdatomic.h>

#include "proto/shm/bounds.h"
#include "proto/shm/call_site.h"
#include "proto/shm/call_stats.h"
#include "proto/shm/sig_check.h"

/* The version of this layout, and of the steps in proto/local. */
#define SHM_VERSION 6

#define LINE alignas(64)

#define GROUP_NAME_BYTES 256 /* these three count the terminator */
#define HOST_NAME_BYTES 128
#define CAUSE_BYTES 384
#define REASON_BYTES 200 /* what is left of a cause after a rank's name */

/* A member that has retired call n has seen every member post it, so each of them has retired call
 * n - CALLS_IN_FLIGHT. Twice as many slots thus never overwrite one that is still being read. */
#define SLOTS (2 * (size_t)CALLS_IN_FLIGHT)
#define INLINE_BYTES 80

/* A larger call passes through windows, one fragment to a cell. */
#define CELL_BYTES (64 * KIB)
#define SUM_CELLS 4
/* Small inputs have more cells, so that a member can post further ahead of the others. */
#define SMALL_CELL_BYTES (2 * KIB)
#define SMALL_CELLS 32
/* A fragment has a piece of each of a buffer's blocks. Past this many they would be too small to copy well,
 * so larger groups keep such buffers in regions. */
#define WINDOW_BLOCKS_MAX 512

/* Returns true if a cell can hold a piece of every rank's block. */
static inline bool blocks_fit_windows(uint32_t group_size)
{
    return group_size <= WINDOW_BLOCKS_MAX;
}

/* An offset in one of the member's regions, or PLACE_SHM where the member moves the data itself. */
typedef uint64_t place;
#define PLACE_SHM ((place)0)
#define PLACE_OFFSET_BITS 40
#define REGION_ID_MAX ((1U << (64 - PLACE_OFFSET_BITS)) - 1)
#define REGION_BYTES_MAX ((size_t)1 << PLACE_OFFSET_BITS)

/* One block of a buffer, in elements. */
struct extent {
    uint64_t offset, count;
};

/* What the post of a v form has in place of a payload. */
struct vcoll_info {
    uint64_t totals[SIDES]; /* elements in all of a side's blocks */
    uint64_t checksum; /* sums to 0 over all ranks if the counts match; see pairs.h */
    place table; /* an extent for each rank's block of the input, and then of the output */
};

/* A member's post. */
struct slot {
    LINE _Atomic uint64_t call; /* the stamp */
    struct signature signature;
    place places[SIDES];
    uint64_t time : 57; /* by shm_clock */
    uint64_t blocks : 1; /* a blocking call, so the others may rely on this member's work */
    uint64_t needs_daemon : 1; /* e.g. it uses a region, or its member may not be waiting */
    uint64_t signals : 1; /* notify the member's colld_descriptor on completion */
    uint64_t no_output : 1; /* it is detached, or it is a root that scatters in place */
    uint64_t detached : 1; /* the member has returned, and takes no further part */
    uint64_t read_in_place : 1; /* the other members have mapped the input's region; nothing is staged */
    uint64_t overwrites_input : 1; /* the member copies its output over its input */
    union {
        uint8_t payload[INLINE_BYTES];
        struct vcoll_info vcoll_info;
    };
};

/* The completion entry that the daemon writes for a call. */
struct completion {
    LINE _Atomic uint64_t call; /* the stamp */
    uint64_t agreed;
    int64_t first_post; /* when the first rank of the whole group posted it, by this node's shm_clock */
    union {
        uint8_t payload[INLINE_BYTES];
        struct sig_check sig_check; /* unless agreed */
    };
};

/* Counts of fragments. Each stage frees cells for the stage before it. */
enum mark {
    MARK_WRITTEN, /* a member's inputs put in its window; the node's results put in the daemon's */
    MARK_REDUCED, /* inputs that a member has reduced its slice of, or that the daemon has collected */
    MARK_COPIED_OUT, /* results that a member has copied out */
    MARK_COUNT,
};

struct progress {
    LINE _Atomic uint64_t call; /* the stamp; the marks of any other call read as zero */
    _Atomic uint64_t marks[MARK_COUNT];
    uint64_t fragments; /* that the call is cut into */
    /* To redo a call, the daemon may need inputs that have left the windows. It then sets `rewind_to` and
     * counts a rewind. A member lowers its marks to that fragment, and then copies the count. Until it has,
     * its marks read as zero. */
    _Atomic uint64_t rewind_to, rewinds;
};

struct cell {
    LINE uint8_t bytes[CELL_BYTES];
};

/* A region that the other members may map; see client/lib/process/peer_regions.h. */
#define LISTED_REGIONS ((size_t)8)
struct listed_region {
    _Atomic uint64_t state; /* an edition, and in the low half the count of readers; 0 while it is edited */
    uint64_t inode;
    uint32_t id;
    int32_t pid, fd;
};

/* One member's part of the shared segment. */
struct member_area {
    LINE _Atomic uint64_t retired; /* the last call that it is done with */
    _Atomic uint64_t lateness; /* total nanoseconds posted after the first rank, or stopped in a call */
    _Atomic uint64_t last_seen; /* at work or waiting in a call, by clock_coarse */
    _Atomic uint64_t blocked_for; /* the last call for which it began a wait that has no deadline */
    _Atomic int64_t sole_until; /* until then, no other thread of its process can start a call */
    _Atomic uint32_t slurm_job; /* 0 for none */
    LINE _Atomic uint32_t withdrawn; /* it has given up on its later calls; see shm_withdraw */
    /* It also tells the daemon of these two, but a daemon may crash just after it has read that. */
    _Atomic uint64_t has_left, gave_up; /* the latter is the status that it gave up with */
    LINE _Atomic uint64_t waits_for; /* it will work on every call up to this one, if the daemon asks */
    _Atomic uint64_t staged; /* the last call whose input it has staged after the post */
    LINE _Atomic int64_t any_rank_since; /* when it posted its oldest unmatched receive from any rank, or 0 */
    _Atomic uint32_t any_rank_tag;
    LINE _Atomic uint64_t invitations; /* the daemon's count of the channels that others have opened to it */
    LINE struct listed_region regions[LISTED_REGIONS];
    struct progress progress;
    LINE struct call_stats call_stats;
    struct call_site site;
    struct slot slots[SLOTS];
    /* An input's first fragment goes with the post, while others may still be reading earlier calls'. */
    LINE uint8_t small[SMALL_CELLS][SMALL_CELL_BYTES];
    struct cell first[2];
    struct extent tables[2][SIDES * WINDOW_BLOCKS_MAX]; /* likewise */
    struct cell sums[SUM_CELLS];
    LINE struct trace_ring trace_ring;
};

/* Fixed when the group forms. */
struct shm_header {
    char name[GROUP_NAME_BYTES];
    uint32_t size; /* ranks in the group */
    uint32_t members; /* of them, on this node */
    uint32_t nodes, node; /* how many the group has, and which this is */
    uint32_t cpus; /* that the members may run on, taken together */
    uint32_t lending, avg_before;
    uint32_t calls_in_flight; /* the user's limit for each member, at most CALLS_IN_FLIGHT */
    uint64_t generation;
    int64_t peer_timeout;
};

/* Returns true if members can run calls without the daemon: the group has one node, and lending is on. */
static inline bool shm_is_node_local(const struct shm_header *header)
{
    return header->lending && header->nodes == 1;
}

/* Returns the cells in a window, a power of two. Data that is sent to another node stays in its window
 * meanwhile, so that window is longer where few members share the work of filling the network. */
static inline uint32_t shm_window_cells(const struct shm_header *header)
{
    return header->nodes == 1 || header->members > 4 ? 4 : header->members > 2 ? 8 : 16;
}

struct member_info {
    uint32_t rank, pid;
};

struct failure {
    LINE _Atomic uint64_t first_call; /* that cannot finish; UINT64_MAX in a healthy group */
    _Atomic uint32_t edits; /* a seqlock: odd while the rest is being rewritten */
    uint32_t status;
    char cause[CAUSE_BYTES];
};

/* The daemon's progress in the last call that was agreed, from which that call is resumed. */
struct checkpoint {
    LINE _Atomic uint64_t call; /* the stamp */
    _Atomic uint64_t read, written; /* fragments; `read` counts only for a vector on one node */
};

/* The rest of a non-blocking call on one node, which the daemon leaves to the members that wait for it. */
struct delegation {
    LINE _Atomic uint64_t call; /* the stamp */
    uint64_t fragments, done;
};

/* Followed by an input and an output window for each member, member_info for each member, and the name of
 * each node. Members sit in rank order. */
struct shm_layout {
    struct shm_header header;
    LINE _Atomic uint32_t futex; /* the futex that members sleep on; odd if any may be asleep */
    _Atomic uint64_t woken_for; /* the last call for which shm_wake_for_posts woke the members */
    LINE _Atomic uint32_t
        sleep_seq; /* 0 while the daemon polls this shared segment, else a new number each time */
    LINE _Atomic uint32_t heartbeat; /* changes whenever the daemon hears this group's doorbell */
    _Atomic int32_t daemon_pid; /* 0 until another daemon has taken over */
    _Atomic uint64_t awaited_call; /* in a channel: the last call that the other node was first to post */
    LINE _Atomic uint32_t writing; /* the daemon is writing to members' regions */
    LINE _Atomic int64_t traced_until; /* calls go into the trace rings until then */
    _Atomic uint64_t listings; /* counts the regions that members have listed */
    LINE _Atomic uint32_t arrivals[SLOTS]; /* members that have posted each call; see shm_count_arrival */
    struct failure failure;
    struct failure gravest_failure; /* which decides about sends and receives; `first_call` is unused */
    struct checkpoint checkpoint;
    struct delegation delegation;
    struct progress progress;
    struct completion completions[SLOTS];
    LINE struct trace_ring trace_ring; /* of the calls that the daemon runs */
    struct member_area member_areas[];
};

_Static_assert(sizeof(struct slot) == 128 && sizeof(struct completion) == 128, "two cache lines each");
