/* One process's view of a board, and the handshakes on it. */
#include "proto/board/board.h"

#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "proto/base/memfd.h"

typedef char host_name[HOST_NAME_BYTES];

size_t board_bytes(const struct board_facts *facts)
{
    return sizeof(struct board_layout) +
           facts->members * (sizeof(struct seat) + sizeof(struct member_facts)) +
           facts->nodes * sizeof(host_name);
}

static struct member_facts *shared_members(const struct board *board)
{
    return (struct member_facts *)board_seat(board, board->facts.members);
}

static host_name *shared_names(const struct board *board)
{
    return (host_name *)(shared_members(board) + board->facts.members);
}

/* New mappings go just below old ones, so a large malloc often ends where the board begins. With a page of
 * nothing between them, an overrun kills its rank by name rather than hang the group. */
static int board_map(struct board *board, int fd, size_t bytes)
{
    const size_t guard = (size_t)getpagesize();
    char *reserved = mmap(NULL, guard + bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (reserved == MAP_FAILED)
        return -errno;

    *board = (struct board){.shared = (struct board_layout *)(reserved + guard), .bytes = bytes};
    return mmap(board->shared, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED
               ? -errno
               : 0;
}

static int copy_facts(struct board *board, const struct board_facts *facts)
{
    board->facts = *facts;
    board->facts.name[GROUP_NAME_BYTES - 1] = '\0';
    return board_bytes(&board->facts) == board->bytes ? 0 : -EPROTO;
}

static int copy_members(struct board *board, const struct member_facts *members)
{
    board->members = calloc(board->facts.members, sizeof(*board->members));
    if (!board->members)
        return -ENOMEM;
    memcpy(board->members, members, board->facts.members * sizeof(*board->members));
    return 0;
}

static int map_existing(struct board *board, int fd)
{
    size_t bytes;
    const int r = memfd_sealed_size(fd, &bytes);
    if (r < 0)
        return r;
    return bytes < sizeof(struct board_layout) ? -EPROTO : board_map(board, fd, bytes);
}

int board_create(struct board *board, const struct board_facts *facts, const struct member_facts *members,
                 const char *const *node_names)
{
    CLEANUP(close) int fd = memfd_sealed("colld-board", board_bytes(facts));
    int r = fd < 0 ? fd : board_map(board, fd, board_bytes(facts));
    if (r < 0)
        return r;

    board->facts = board->shared->facts = *facts;
    memcpy(shared_members(board), members, facts->members * sizeof(*members));
    for (uint32_t node = 0; node < facts->nodes; node++)
        snprintf(shared_names(board)[node], sizeof(host_name), "%s", node_names[node]);
    board->shared->breakage.first_call = UINT64_MAX;
    board->shared->nap = 1;

    r = copy_members(board, members);
    return r < 0 ? r : take_fd(&fd);
}

int board_open(struct board *board, int fd)
{
    int r = map_existing(board, fd);
    if (r == 0)
        r = copy_facts(board, &board->shared->facts);
    return r < 0 ? r : copy_members(board, shared_members(board));
}

int board_inherit(struct board *board, int fd, const struct board_facts *facts,
                  const struct member_facts *members)
{
    const int r = map_existing(board, fd) ?: copy_facts(board, facts) ?: copy_members(board, members);
    if (r < 0)
        return r;

    board->shared->daemon_pid = getpid();
    board->shared->breakage.edits &= ~1U;
    board_end_writing(board);
    board_wake(board);
    return 0;
}

void board_close(struct board *board)
{
    if (board->shared)
        munmap((char *)board->shared - getpagesize(), getpagesize() + board->bytes);
    free(board->members);
    *board = (struct board){0};
}

void rank_describe(uint32_t rank, uint32_t pid, const char *node, char text[RANK_TEXT_BYTES])
{
    snprintf(text, RANK_TEXT_BYTES, "rank %u (pid %u on %.*s)", rank, pid, HOST_NAME_BYTES - 1, node);
}

const char *board_node_name(const struct board *board, uint32_t node)
{
    return node < board->facts.nodes ? shared_names(board)[node] : "an unknown node";
}

bool board_summons(const struct board *board, uint64_t call)
{
    uint64_t checksum = 0;
    for (uint32_t member = 0; member < board->facts.members; member++) {
        const volatile struct slot *slot = board_slot(board, member, call);
        const unsigned collective = slot->signature.collective;
        if (slot->summons)
            return true;
        if (collective < COLLECTIVE_COUNT && collectives[collective].varied && !slot->signature.fault)
            checksum += slot->variety.checksum;
    }
    return checksum != 0;
}

struct verdict board_verdict(const struct board *board, uint64_t call)
{
    struct verdict verdict = {0};
    for (uint32_t member = 0; member < board->facts.members; member++) {
        const struct witness witness = board_witness(board, member, call);
        verdict_add(&verdict, &witness);
    }
    return verdict;
}

int64_t board_first_post(const struct board *board, uint64_t call)
{
    int64_t first = NEVER;
    for (uint32_t member = 0; member < board->facts.members; member++) {
        const int64_t own = (int64_t)board_slot(board, member, call)->time;
        first = MIN(first, own);
    }
    return first;
}

uint64_t board_retired(const struct board *board)
{
    uint64_t retired = UINT64_MAX;
    for (uint32_t member = 0; member < board->facts.members; member++) {
        const uint64_t own = load_acquire(&board_seat(board, member)->retired);
        retired = MIN(retired, own);
    }
    return retired;
}

uint64_t board_concluded(const struct board *board)
{
    uint64_t last = 0;
    for (size_t i = 0; i < SLOTS; i++) {
        const uint64_t call = load_acquire(&board->shared->outcomes[i].call);
        last = MAX(last, call);
    }
    return MIN(last, UINT64_MAX / 2);
}

void progress_begin(struct progress *progress, uint64_t call, uint64_t fragments)
{
    progress->fragments = fragments;
    for (int mark = 0; mark < MARK_COUNT; mark++)
        atomic_store_explicit(&progress->marks[mark], 0, memory_order_relaxed);
    store_release(&progress->call, call);
}

uint32_t board_arm(const struct board *board)
{
    const uint32_t ticket = atomic_fetch_or(&board->shared->bell, 1) | 1;
    atomic_thread_fence(memory_order_seq_cst);
    return ticket;
}

void board_sleep(const struct board *board, uint32_t ticket, int64_t longest)
{
    const struct timespec timeout = clock_timespec(longest);
    syscall(SYS_futex, &board->shared->bell, FUTEX_WAIT, ticket, &timeout, NULL, 0);
}

void board_wake(const struct board *board)
{
    atomic_thread_fence(memory_order_seq_cst);
    uint32_t bell = atomic_load_explicit(&board->shared->bell, memory_order_relaxed);
    /* Counting up both disarms the bell and voids the tickets of those about to sleep. */
    if (bell & 1 && atomic_compare_exchange_strong(&board->shared->bell, &bell, bell + 1))
        syscall(SYS_futex, &board->shared->bell, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}

bool board_bell_is_armed(const struct board *board)
{
    return atomic_load_explicit(&board->shared->bell, memory_order_relaxed) & 1;
}

void board_wake_for_posts(const struct board *board, uint64_t call)
{
    atomic_thread_fence(memory_order_seq_cst);
    if (!board_bell_is_armed(board) || load_acquire(&board->shared->rung_for) >= call)
        return;
    store_release(&board->shared->rung_for, call);
    board_wake(board);
}

void board_set_nap(const struct board *board, uint32_t nap)
{
    atomic_store_explicit(&board->shared->nap, nap, memory_order_relaxed);
    atomic_thread_fence(memory_order_seq_cst);
}

uint32_t board_nap(const struct board *board)
{
    return atomic_load_explicit(&board->shared->nap, memory_order_relaxed);
}

bool board_has_sleepers(const struct board *board)
{
    return board_nap(board) || board_bell_is_armed(board);
}

void board_withdraw(const struct board *board, uint32_t member)
{
    atomic_store(&board_seat(board, member)->withdrawn, true);
}

bool board_is_writing(const struct board *board)
{
    return atomic_load(&board->shared->writing);
}

void board_begin_writing(const struct board *board)
{
    atomic_store(&board->shared->writing, true);
}

bool board_has_withdrawn(const struct board *board, uint32_t member)
{
    return atomic_load(&board_seat(board, member)->withdrawn);
}

void board_end_writing(const struct board *board)
{
    atomic_store_explicit(&board->shared->writing, false, memory_order_release);
}

void board_break(const struct board *board, uint64_t first_call, uint32_t status, const char *cause)
{
    struct breakage *breakage = &board->shared->breakage;

    atomic_fetch_add(&breakage->edits, 1);
    breakage->status = status;
    snprintf(breakage->cause, sizeof(breakage->cause), "%s", cause);
    atomic_fetch_add(&breakage->edits, 1);
    store_release(&breakage->first_call, first_call);
    board_wake(board);
}

uint32_t board_breakage(const struct board *board, char cause[CAUSE_BYTES])
{
    const struct breakage *breakage = &board->shared->breakage;
    uint32_t status = 0;

    /* Bounded, since the daemon may have died in mid-edit. */
    for (int attempt = 0; attempt < 1000; attempt++) {
        const uint32_t edits = breakage->edits;
        status = breakage->status;
        memcpy(cause, breakage->cause, CAUSE_BYTES);
        atomic_thread_fence(memory_order_acquire);
        if (edits % 2 == 0 && edits == breakage->edits)
            break;
        sched_yield();
    }
    cause[CAUSE_BYTES - 1] = '\0';
    return status;
}
