/* One process's view of a shared segment, and the handshakes on it. */
#pragma once

#include "proto/base/clock.h"
#include "proto/shm/layout.h"

/* A member in a blocking call that shows no life for this long has stopped. Waiting, it sleeps far less. */
#define STOPPED_AFTER (400 * MILLISECOND)

struct group_shm {
    struct shm_layout *shared;
    size_t bytes;
    /* Private copies, which no other process can change. */
    struct shm_header facts;
    struct member_info *members;
};

size_t shm_bytes(const struct shm_header *facts);

/* Makes a shared segment in a new sealed memfd, and returns that or -errno. */
int shm_create(struct group_shm *shm, const struct shm_header *facts, const struct member_info *members,
               const char *const *node_names);
/* Borrows `fd`. */
int shm_attach(struct group_shm *shm, int fd);
/* For a daemon that takes a shared segment over, and believes nothing on it. Borrows `fd`. */
int shm_inherit(struct group_shm *shm, int fd, const struct shm_header *facts,
                const struct member_info *members);
/* Accepts a zeroed shared segment. */
void shm_detach(struct group_shm *shm);

/* "rank 3 (pid 812 on node2)" */
#define RANK_TEXT_BYTES (HOST_NAME_BYTES + 48)
void rank_describe(uint32_t rank, uint32_t pid, const char *node, char text[RANK_TEXT_BYTES]);
/* Not always terminated, but rank_describe reads no further than it should. */
const char *shm_node_name(const struct group_shm *shm, uint32_t node);

static inline struct member_area *shm_member_area(const struct group_shm *shm, uint32_t member)
{
    return &shm->shared->member_areas[member];
}

static inline struct slot *shm_slot(const struct group_shm *shm, uint32_t member, uint64_t call)
{
    return &shm_member_area(shm, member)->slots[call % SLOTS];
}

static inline struct outcome *shm_outcome(const struct group_shm *shm, uint64_t call)
{
    return &shm->shared->outcomes[call % SLOTS];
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

/* The first member from `from` on that has not posted `call`, or the number of members. */
static inline uint32_t shm_first_absent(const struct group_shm *shm, uint64_t call, uint32_t from)
{
    while (from < shm->facts.members && shm_has_posted(shm, from, call))
        from++;
    return from;
}

/* Whether the members can run a call that does not summon it without the daemon. */
static inline bool shm_is_node_local(const struct group_shm *shm)
{
    return shm->facts.lending && shm->facts.nodes == 1;
}

static inline struct sig_sample shm_sig_sample(const struct group_shm *shm, uint32_t member, uint64_t call)
{
    return (struct sig_sample){
        .signature = shm_slot(shm, member, call)->signature,
        .rank = shm->members[member].rank,
        .pid = shm->members[member].pid,
        .node = shm->facts.node,
        .votes = 1,
    };
}

/* The time of a post. Members of one node share the cheap clock's ticks, so its errors cancel out. */
static inline int64_t shm_clock(const struct group_shm *shm)
{
    return shm->facts.nodes > 1 ? clock_now() : clock_coarse();
}

static inline bool shm_is_traced(const struct group_shm *shm, int64_t time)
{
    return time < atomic_load_explicit(&shm->shared->traced_until, memory_order_relaxed);
}

/* These three need every member to have posted `call`. Blocks that do not match summon the daemon too, which
 * finds the pair. */
bool shm_call_needs_daemon(const struct group_shm *shm, uint64_t call);
struct sig_check shm_check_signatures(const struct group_shm *shm, uint64_t call);
int64_t shm_first_post(const struct group_shm *shm, uint64_t call);

static inline bool shm_needs_daemon(const struct group_shm *shm, uint64_t call)
{
    return !shm_is_node_local(shm) || shm_call_needs_daemon(shm, call);
}

/* The last call that every member has retired. */
uint64_t shm_retired(const struct group_shm *shm);
/* The last that a daemon has given an outcome. */
uint64_t shm_concluded(const struct group_shm *shm);

void progress_begin(struct progress *progress, uint64_t call, uint64_t fragments);

static inline uint64_t progress_read(const struct progress *progress, uint64_t call, enum mark mark)
{
    return load_acquire(&progress->call) == call ? load_acquire(&progress->marks[mark]) : 0;
}

/* A member that would sleep arms the bell, looks at the shared segment once more, and sleeps with the ticket.
 * Whoever changes the shared segment calls shm_wake afterwards. Both have a full fence between their store
 * and their load, so one of them sees the other. */
uint32_t shm_arm(const struct group_shm *shm);
void shm_sleep(const struct group_shm *shm, uint32_t ticket, int64_t longest);
void shm_wake(const struct group_shm *shm);
/* After a fence: whether shm_wake has anyone to wake. */
bool shm_bell_is_armed(const struct group_shm *shm);
/* For each member that sees all of a call's posts. Only the first wakes anyone, since the rest would only
 * disturb those that sleep on the next call already. */
void shm_wake_for_posts(const struct group_shm *shm, uint64_t call);

/* The daemon's half of the same handshake: it naps, then looks at the shared segment once more. A member that
 * changes the shared segment, calls shm_wake and then finds a nap rings the daemon's doorbell. */
void shm_set_nap(const struct group_shm *shm, uint32_t nap);
uint32_t shm_nap(const struct group_shm *shm);

/* Whether the bell is armed or the daemon naps. */
bool shm_has_sleepers(const struct group_shm *shm);

/* A member that gives up on unfinished calls withdraws, and then waits until the daemon is not writing.
 * The daemon begins writing, and then skips members that have withdrawn. So once the wait is over, the
 * member's buffers are its own again. */
void shm_withdraw(const struct group_shm *shm, uint32_t member);
bool shm_is_writing(const struct group_shm *shm);
void shm_begin_writing(const struct group_shm *shm);
bool shm_has_withdrawn(const struct group_shm *shm, uint32_t member);
void shm_end_writing(const struct group_shm *shm);

/* Only the thread that runs the group's calls breaks it, so nothing is written for them afterwards. */
void shm_break(const struct group_shm *shm, uint64_t first_call, uint32_t status, const char *cause);

static inline bool shm_is_broken(const struct group_shm *shm, uint64_t call)
{
    return load_acquire(&shm->shared->failure.first_call) <= call;
}

/* Returns the status. */
uint32_t shm_failure(const struct group_shm *shm, char cause[CAUSE_BYTES]);
