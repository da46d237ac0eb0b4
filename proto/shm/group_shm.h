/* One process's mapping of a group's shared segment (see layout.h), and three handshakes on it.
 *
 * Waking members. A member calls shm_arm, checks its condition again, and calls shm_sleep. Whoever changes
 * the segment calls shm_wake afterwards. Both have a full fence between their store and their load, so at
 * least one sees the other.
 *
 * Waking the daemon. The daemon calls shm_set_daemon_sleep_seq, and checks the segment again before it
 * sleeps. A member that changes the segment, fences, and then sees a nonzero shm_daemon_sleep_seq rings the
 * daemon's doorbell.
 *
 * Taking buffers back. A member that abandons its calls uses shm_withdraw, and waits until shm_is_writing
 * is false. The daemon calls shm_begin_writing, and then skips members that have withdrawn. So after the
 * wait, the daemon no longer writes to the member's buffers. A member whose call has failed waits likewise.
 */
#pragma once

#include "proto/base/clock.h"
#include "proto/shm/layout.h"

/* A member in a blocking call counts as stopped if its `last_seen` is this old. A waiting member updates
 * it far more often. */
#define STOPPED_AFTER (400 * MILLISECOND)

struct group_shm {
    struct shm_layout *shared;
    size_t bytes;
    /* Private copies, which no other process can change. */
    struct shm_header header;
    struct member_info *members;
};

/* Returns the size of a segment with this header. */
size_t shm_bytes(const struct shm_header *header);

/* Creates and maps a segment. Returns its sealed memfd, which the caller owns, or -errno. */
int shm_create(struct group_shm *shm, const struct shm_header *header, const struct member_info *members,
               const char *const *node_names);

/* Maps an existing segment in a member. Borrows `fd`. Returns 0 or -errno. */
int shm_attach(struct group_shm *shm, int fd);

/* Maps a segment in a restarted daemon, which supplies the header and members rather than trust the
 * segment's. Borrows `fd`. Returns 0 or -errno. */
int shm_inherit(struct group_shm *shm, int fd, const struct shm_header *header,
                const struct member_info *members);

/* Unmaps the segment. Accepts a zeroed `shm`, or one whose setup failed. */
void shm_detach(struct group_shm *shm);

/* The buffer size for rank_describe. */
#define RANK_TEXT_BYTES (HOST_NAME_BYTES + 48)

/* Writes "rank 3 (pid 812 on node2)". Reads at most HOST_NAME_BYTES - 1 bytes of `node`. */
void rank_describe(uint32_t rank, uint32_t pid, const char *node, char text[RANK_TEXT_BYTES]);

/* Returns a node's name. It is in shared memory and may be unterminated, which rank_describe allows for. */
const char *shm_node_name(const struct group_shm *shm, uint32_t node);

static inline struct member_area *shm_member_area(const struct group_shm *shm, uint32_t member)
{
    return &shm->shared->member_areas[member];
}

/* Returns a member's window for one side. The daemon writes the output windows. Members that all get the same
 * result share member 0's. */
static inline uint8_t *shm_window(const struct group_shm *shm, uint32_t member, enum side side)
{
    return (uint8_t *)shm_member_area(shm, shm->header.members) +
           ((size_t)member * SIDES + side) * shm_window_cells(&shm->header) * CELL_BYTES;
}

/* Returns the cell for an input, or its first fragment, that goes with the post but not in the slot. */
static inline uint8_t *shm_first_cell(const struct group_shm *shm, uint32_t member, uint64_t call,
                                      size_t bytes)
{
    struct member_area *area = shm_member_area(shm, member);
    return bytes <= SMALL_CELL_BYTES ? area->small[call % SMALL_CELLS] : area->first[call % 2].bytes;
}

static inline struct slot *shm_slot(const struct group_shm *shm, uint32_t member, uint64_t call)
{
    return &shm_member_area(shm, member)->slots[call % SLOTS];
}

static inline struct completion *shm_completion(const struct group_shm *shm, uint64_t call)
{
    return &shm->shared->completions[call % SLOTS];
}

static inline uint64_t load_acquire(const _Atomic uint64_t *word)
{
    return atomic_load_explicit(word, memory_order_acquire);
}

static inline void store_release(_Atomic uint64_t *word, uint64_t value)
{
    atomic_store_explicit(word, value, memory_order_release);
}

static inline bool shm_has_posted(const struct group_shm *shm, uint32_t member, uint64_t call)
{
    return load_acquire(&shm_slot(shm, member, call)->call) == call;
}

/* Returns the first member, starting at `from`, that has not posted `call`, or else the number of members. */
static inline uint32_t shm_first_absent(const struct group_shm *shm, uint64_t call, uint32_t from)
{
    while (from < shm->header.members && shm_has_posted(shm, from, call))
        from++;
    return from;
}

/* Counts a post, and returns true if it is the call's last. In a group, all posts are counted or none. */
static inline bool shm_count_arrival(const struct group_shm *shm, uint64_t call)
{
    _Atomic uint32_t *arrivals = &shm->shared->arrivals[call % SLOTS];
    if (atomic_fetch_add(arrivals, 1) + 1 < shm->header.members)
        return false;
    atomic_store_explicit(arrivals, 0, memory_order_relaxed);
    return true;
}

/* Returns the signature that a member posted for `call`, with its rank, pid and node. */
static inline struct sig_sample shm_sig_sample(const struct group_shm *shm, uint32_t member, uint64_t call)
{
    return (struct sig_sample){
        .signature = shm_slot(shm, member, call)->signature,
        .rank = shm->members[member].rank,
        .pid = shm->members[member].pid,
        .node = shm->header.node,
        .votes = 1,
    };
}

/* Returns the timestamp for a post. A group on one node uses the coarse clock, since its members see the
 * same ticks and the errors cancel. */
static inline int64_t shm_clock(const struct group_shm *shm)
{
    return shm->header.nodes > 1 ? clock_now() : clock_coarse();
}

static inline bool shm_is_traced(const struct group_shm *shm, int64_t time)
{
    return time < atomic_load_explicit(&shm->shared->traced_until, memory_order_relaxed);
}

/* Returns true if a post asks for the daemon, or if the counts of a v form do not match, in which case the
 * daemon finds the mismatched pair. Every member must have posted `call`. */
bool shm_call_needs_daemon(const struct group_shm *shm, uint64_t call);

/* Compares the members' signatures. Every member must have posted `call`. */
struct sig_check shm_check_signatures(const struct group_shm *shm, uint64_t call);

/* Returns the time of the earliest post on this node. Every member must have posted `call`. */
int64_t shm_first_post(const struct group_shm *shm, uint64_t call);

/* Returns true if the daemon takes part in `call`. Every member must have posted it. */
static inline bool shm_needs_daemon(const struct group_shm *shm, uint64_t call)
{
    return !shm_is_node_local(&shm->header) || shm_call_needs_daemon(shm, call);
}

/* Returns true if the daemon has left the rest of `call` to the members. */
static inline bool shm_is_delegated(const struct group_shm *shm, uint64_t call)
{
    return load_acquire(&shm->shared->delegation.call) == call;
}

/* Returns the last call that every member has retired. */
uint64_t shm_retired(const struct group_shm *shm);

/* Returns the last call for which a daemon has published a completion. */
uint64_t shm_last_completed(const struct group_shm *shm);

/* Resets the counters and publishes them for `call`. Only their one writer may call it. */
void progress_begin(struct progress *progress, uint64_t call, uint64_t fragments);

/* Returns a counter, or 0 if `progress` belongs to another call. */
static inline uint64_t progress_read(const struct progress *progress, uint64_t call, enum mark mark)
{
    return load_acquire(&progress->call) == call ? load_acquire(&progress->marks[mark]) : 0;
}

/* Returns the count of rewinds in a call; see struct progress. */
static inline uint64_t progress_rewinds(const struct progress *progress, uint64_t call)
{
    return load_acquire(&progress->call) == call ? load_acquire(&progress->rewinds) : 0;
}

/* Announces that a member is about to sleep, and returns the futex value for shm_sleep. */
uint32_t shm_arm(const struct group_shm *shm);

/* Sleeps on the futex for up to `longest`, unless there has been a wakeup since shm_arm returned `ticket`. */
void shm_sleep(const struct group_shm *shm, uint32_t ticket, int64_t longest);

/* Fences, and wakes all sleeping members. Makes no system call unless the futex is armed. */
void shm_wake(const struct group_shm *shm);

/* Returns true if a member may be asleep. The caller must fence first. */
bool shm_futex_is_armed(const struct group_shm *shm);

/* Called by each member that sees all posts of `call`. Only the first wakes anyone, since later wakeups
 * would disturb members that already sleep on the next call. */
void shm_wake_for_posts(const struct group_shm *shm, uint64_t call);

/* Publishes that the daemon is about to sleep (a new nonzero value) or is polling (0), and then fences. */
void shm_set_daemon_sleep_seq(const struct group_shm *shm, uint32_t sleep_seq);

/* Returns the last value given to shm_set_daemon_sleep_seq. The caller must fence first. */
uint32_t shm_daemon_sleep_seq(const struct group_shm *shm);

/* Returns true if a member or the daemon may be asleep. The caller must fence first. */
bool shm_has_sleepers(const struct group_shm *shm);

/* Tells the daemon and the other members that this member's buffers are no longer theirs to use. */
void shm_withdraw(const struct group_shm *shm, uint32_t member);

/* Returns true while the daemon may be writing to members' buffers. */
bool shm_is_writing(const struct group_shm *shm);

/* The daemon calls this before it checks shm_has_withdrawn and writes to members' buffers. */
void shm_begin_writing(const struct group_shm *shm);

/* Returns true if the daemon must not write to this member's buffers. */
bool shm_has_withdrawn(const struct group_shm *shm, uint32_t member);

/* The daemon calls this when it has finished writing to members' buffers. */
void shm_end_writing(const struct group_shm *shm);

/* Publishes that calls from `first_call` on have failed, and wakes the members. Only the thread that runs
 * the group's calls may call it, so that no write for them begins afterwards. */
void shm_fail(const struct group_shm *shm, uint64_t first_call, uint32_t status, const char *cause);

/* Returns true if the group has failed at or before `call`. */
static inline bool shm_has_failed(const struct group_shm *shm, uint64_t call)
{
    return load_acquire(&shm->shared->failure.first_call) <= call;
}

/* Copies the cause that shm_fail published, and returns its status. Any member could have overwritten
 * them. */
uint32_t shm_failure(const struct group_shm *shm, char cause[CAUSE_BYTES]);

/* Publishes the group's gravest failure. Only the daemon's main thread may call it. */
void shm_set_gravest_failure(const struct group_shm *shm, uint32_t status, const char *cause);

/* As shm_failure, for the gravest failure. Returns 0 if ranks have at most left between calls. */
uint32_t shm_gravest_failure(const struct group_shm *shm, char cause[CAUSE_BYTES]);

/* Returns how long one of the group's channels may take to form. It waits only for daemons, so the loss of
 * one ends it sooner. */
static inline int64_t shm_channel_timeout(const struct group_shm *shm)
{
    return 60 * SECOND + shm->header.peer_timeout;
}
