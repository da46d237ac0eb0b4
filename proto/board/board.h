/* One process's view of a board, and the handshakes on it. */
#pragma once

#include "proto/base/clock.h"
#include "proto/board/layout.h"

/* A member in a blocking call that shows no life for this long has stopped. Waiting, it sleeps far less. */
#define STOPPED_AFTER (400 * MILLISECOND)

struct board {
    struct board_layout *shared;
    size_t bytes;
    /* Private copies, which no other process can change. */
    struct board_facts facts;
    struct member_facts *members;
};

size_t board_bytes(const struct board_facts *facts);

/* Makes a board in a new sealed memfd, and returns that or -errno. */
int board_create(struct board *board, const struct board_facts *facts, const struct member_facts *members,
                 const char *const *node_names);
/* Borrows `fd`. */
int board_open(struct board *board, int fd);
/* For a daemon that takes a board over, and believes nothing on it. Borrows `fd`. */
int board_inherit(struct board *board, int fd, const struct board_facts *facts,
                  const struct member_facts *members);
/* Accepts a zeroed board. */
void board_close(struct board *board);

/* "rank 3 (pid 812 on node2)" */
#define RANK_TEXT_BYTES (HOST_NAME_BYTES + 48)
void rank_describe(uint32_t rank, uint32_t pid, const char *node, char text[RANK_TEXT_BYTES]);
/* Not always terminated, but rank_describe reads no further than it should. */
const char *board_node_name(const struct board *board, uint32_t node);

static inline struct seat *board_seat(const struct board *board, uint32_t member)
{
    return &board->shared->seats[member];
}

static inline struct slot *board_slot(const struct board *board, uint32_t member, uint64_t call)
{
    return &board_seat(board, member)->slots[call % SLOTS];
}

static inline struct outcome *board_outcome(const struct board *board, uint64_t call)
{
    return &board->shared->outcomes[call % SLOTS];
}

static inline uint64_t load_acquire(const _Atomic uint64_t *word)
{
    return atomic_load_explicit(word, memory_order_acquire);
}

static inline void store_release(_Atomic uint64_t *word, uint64_t value)
{
    atomic_store_explicit(word, value, memory_order_release);
}

static inline bool board_has_posted(const struct board *board, uint32_t member, uint64_t call)
{
    return load_acquire(&board_slot(board, member, call)->call) == call;
}

/* The first member from `from` on that has not posted `call`, or the number of members. */
static inline uint32_t board_first_absent(const struct board *board, uint64_t call, uint32_t from)
{
    while (from < board->facts.members && board_has_posted(board, from, call))
        from++;
    return from;
}

/* Whether the members can run a call that does not summon it without the daemon. */
static inline bool board_stands_alone(const struct board *board)
{
    return board->facts.lending && board->facts.nodes == 1;
}

static inline struct witness board_witness(const struct board *board, uint32_t member, uint64_t call)
{
    return (struct witness){
        .signature = board_slot(board, member, call)->signature,
        .rank = board->members[member].rank,
        .pid = board->members[member].pid,
        .node = board->facts.node,
        .votes = 1,
    };
}

/* The time of a post. Members of one node share the cheap clock's ticks, so its errors cancel out. */
static inline int64_t board_clock(const struct board *board)
{
    return board->facts.nodes > 1 ? clock_now() : clock_coarse();
}

static inline bool board_is_traced(const struct board *board, int64_t time)
{
    return time < atomic_load_explicit(&board->shared->traced_until, memory_order_relaxed);
}

/* These three need every member to have posted `call`. Blocks that do not match summon the daemon too, which
 * finds the pair. */
bool board_summons(const struct board *board, uint64_t call);
struct verdict board_verdict(const struct board *board, uint64_t call);
int64_t board_first_post(const struct board *board, uint64_t call);

static inline bool board_needs_daemon(const struct board *board, uint64_t call)
{
    return !board_stands_alone(board) || board_summons(board, call);
}

/* The last call that every member has retired. */
uint64_t board_retired(const struct board *board);
/* The last that a daemon has given an outcome. */
uint64_t board_concluded(const struct board *board);

void progress_begin(struct progress *progress, uint64_t call, uint64_t fragments);

static inline uint64_t progress_read(const struct progress *progress, uint64_t call, enum mark mark)
{
    return load_acquire(&progress->call) == call ? load_acquire(&progress->marks[mark]) : 0;
}

/* A member that would sleep arms the bell, looks at the board once more, and sleeps with the ticket.
 * Whoever changes the board calls board_wake afterwards. Both have a full fence between their store and
 * their load, so one of them sees the other. */
uint32_t board_arm(const struct board *board);
void board_sleep(const struct board *board, uint32_t ticket, int64_t longest);
void board_wake(const struct board *board);
/* After a fence: whether board_wake has anyone to wake. */
bool board_bell_is_armed(const struct board *board);
/* For each member that sees all of a call's posts. Only the first wakes anyone, since the rest would only
 * disturb those that sleep on the next call already. */
void board_wake_for_posts(const struct board *board, uint64_t call);

/* The daemon's half of the same handshake: it naps, then looks at the board once more. A member that
 * changes the board, calls board_wake and then finds a nap rings the daemon's doorbell. */
void board_set_nap(const struct board *board, uint32_t nap);
uint32_t board_nap(const struct board *board);

/* Whether the bell is armed or the daemon naps. */
bool board_has_sleepers(const struct board *board);

/* A member that gives up on unfinished calls withdraws, and then waits until the daemon is not writing.
 * The daemon begins writing, and then skips members that have withdrawn. So once the wait is over, the
 * member's buffers are its own again. */
void board_withdraw(const struct board *board, uint32_t member);
bool board_is_writing(const struct board *board);
void board_begin_writing(const struct board *board);
bool board_has_withdrawn(const struct board *board, uint32_t member);
void board_end_writing(const struct board *board);

/* Only the thread that runs the group's calls breaks it, so nothing is written for them afterwards. */
void board_break(const struct board *board, uint64_t first_call, uint32_t status, const char *cause);

static inline bool board_is_broken(const struct board *board, uint64_t call)
{
    return load_acquire(&board->shared->breakage.first_call) <= call;
}

/* Returns the status. */
uint32_t board_breakage(const struct board *board, char cause[CAUSE_BYTES]);
