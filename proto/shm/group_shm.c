/* Maps a group's shared segment, and implements the handshakes on it. */
#include "proto/shm/group_shm.h"

#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "proto/base/memfd.h"

typedef char host_name[HOST_NAME_BYTES];

size_t shm_bytes(const struct shm_header *header)
{
    return sizeof(struct shm_layout) +
           header->members * (sizeof(struct member_area) + CELL_BYTES * SIDES * shm_window_cells(header) +
                              sizeof(struct member_info)) +
           header->nodes * sizeof(host_name);
}

static struct member_info *shared_members(const struct group_shm *shm)
{
    return (struct member_info *)shm_window(shm, shm->header.members, INPUT);
}

static host_name *shared_names(const struct group_shm *shm)
{
    return (host_name *)(shared_members(shm) + shm->header.members);
}

/* Maps the segment above a guard page. Linux places new mappings just below old ones, so a large malloc
 * often ends where the segment begins. With the guard, an overrun crashes the rank at fault instead of
 * hanging the group. */
static int shm_map(struct group_shm *shm, int fd, size_t bytes)
{
    const size_t guard = (size_t)getpagesize();
    char *reserved = mmap(NULL, guard + bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (reserved == MAP_FAILED)
        return -errno;

    *shm = (struct group_shm){.shared = (struct shm_layout *)(reserved + guard), .bytes = bytes};
    return mmap(shm->shared, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED
               ? -errno
               : 0;
}

static int copy_header(struct group_shm *shm, const struct shm_header *header)
{
    shm->header = *header;
    shm->header.name[GROUP_NAME_BYTES - 1] = '\0';
    return shm_bytes(&shm->header) == shm->bytes ? 0 : -EPROTO;
}

static int copy_members(struct group_shm *shm, const struct member_info *members)
{
    shm->members = calloc(shm->header.members, sizeof(*shm->members));
    if (!shm->members)
        return -ENOMEM;
    memcpy(shm->members, members, shm->header.members * sizeof(*shm->members));
    return 0;
}

static int map_existing(struct group_shm *shm, int fd)
{
    size_t bytes;
    const int r = memfd_sealed_size(fd, &bytes);
    if (r < 0)
        return r;
    return bytes < sizeof(struct shm_layout) ? -EPROTO : shm_map(shm, fd, bytes);
}

int shm_create(struct group_shm *shm, const struct shm_header *header, const struct member_info *members,
               const char *const *node_names)
{
    CLEANUP(close) int fd = memfd_sealed("colld-group", shm_bytes(header));
    int r = fd < 0 ? fd : shm_map(shm, fd, shm_bytes(header));
    if (r < 0)
        return r;

    shm->header = shm->shared->header = *header;
    memcpy(shared_members(shm), members, header->members * sizeof(*members));
    for (uint32_t node = 0; node < header->nodes; node++)
        snprintf(shared_names(shm)[node], sizeof(host_name), "%s", node_names[node]);
    shm->shared->failure.first_call = UINT64_MAX;
    shm->shared->sleep_seq = 1;

    r = copy_members(shm, members);
    return r < 0 ? r : take_fd(&fd);
}

int shm_attach(struct group_shm *shm, int fd)
{
    int r = map_existing(shm, fd);
    if (r == 0)
        r = copy_header(shm, &shm->shared->header);
    return r < 0 ? r : copy_members(shm, shared_members(shm));
}

int shm_inherit(struct group_shm *shm, int fd, const struct shm_header *header,
                const struct member_info *members)
{
    const int r = map_existing(shm, fd) ?: copy_header(shm, header) ?: copy_members(shm, members);
    if (r < 0)
        return r;

    shm->shared->daemon_pid = getpid();
    shm->shared->failure.edits &= ~1U;
    shm_end_writing(shm);
    /* The last daemon may have disarmed the futex, and died before it woke anyone. */
    shm_arm(shm);
    shm_wake(shm);
    return 0;
}

void shm_detach(struct group_shm *shm)
{
    if (shm->shared)
        munmap((char *)shm->shared - getpagesize(), getpagesize() + shm->bytes);
    free(shm->members);
    *shm = (struct group_shm){0};
}

void rank_describe(uint32_t rank, uint32_t pid, const char *node, char text[RANK_TEXT_BYTES])
{
    snprintf(text, RANK_TEXT_BYTES, "rank %u (pid %u on %.*s)", rank, pid, HOST_NAME_BYTES - 1, node);
}

const char *shm_node_name(const struct group_shm *shm, uint32_t node)
{
    return node < shm->header.nodes ? shared_names(shm)[node] : "an unknown node";
}

bool shm_call_needs_daemon(const struct group_shm *shm, uint64_t call)
{
    uint64_t checksum = 0;
    for (uint32_t member = 0; member < shm->header.members; member++) {
        const volatile struct slot *slot = shm_slot(shm, member, call);
        const unsigned collective = slot->signature.collective;
        if (slot->needs_daemon)
            return true;
        if (collective < COLLECTIVE_COUNT && collectives[collective].varied && !slot->signature.fault)
            checksum += slot->vcoll_info.checksum;
    }
    return checksum != 0;
}

struct sig_check shm_check_signatures(const struct group_shm *shm, uint64_t call)
{
    struct sig_check sig_check = {0};
    for (uint32_t member = 0; member < shm->header.members; member++) {
        const struct sig_sample sample = shm_sig_sample(shm, member, call);
        sig_check_add(&sig_check, &sample);
    }
    return sig_check;
}

int64_t shm_first_post(const struct group_shm *shm, uint64_t call)
{
    int64_t first = NEVER;
    for (uint32_t member = 0; member < shm->header.members; member++) {
        const int64_t own = (int64_t)shm_slot(shm, member, call)->time;
        first = MIN(first, own);
    }
    return first;
}

uint64_t shm_retired(const struct group_shm *shm)
{
    uint64_t retired = UINT64_MAX;
    for (uint32_t member = 0; member < shm->header.members; member++) {
        const uint64_t own = load_acquire(&shm_member_area(shm, member)->retired);
        retired = MIN(retired, own);
    }
    return retired;
}

/* On one node, the calls that the members run themselves have no completion. */
uint64_t shm_last_completed(const struct group_shm *shm)
{
    const uint64_t retired = MIN(shm_retired(shm), UINT64_MAX / 2);
    uint64_t last = retired;

    for (uint64_t call = retired + 1; call <= retired + SLOTS && shm_has_posted(shm, 0, call); call++)
        if (load_acquire(&shm_completion(shm, call)->call) == call)
            last = call;
    return last;
}

void progress_begin(struct progress *progress, uint64_t call, uint64_t fragments)
{
    progress->fragments = fragments;
    for (int mark = 0; mark < MARK_COUNT; mark++)
        atomic_store_explicit(&progress->marks[mark], 0, memory_order_relaxed);
    atomic_store_explicit(&progress->rewinds, 0, memory_order_relaxed);
    store_release(&progress->call, call);
}

uint32_t shm_arm(const struct group_shm *shm)
{
    const uint32_t ticket = atomic_fetch_or(&shm->shared->futex, 1) | 1;
    atomic_thread_fence(memory_order_seq_cst);
    return ticket;
}

void shm_sleep(const struct group_shm *shm, uint32_t ticket, int64_t longest)
{
    const struct timespec timeout = clock_timespec(longest);
    syscall(SYS_futex, &shm->shared->futex, FUTEX_WAIT, ticket, &timeout, NULL, 0);
}

void shm_wake(const struct group_shm *shm)
{
    atomic_thread_fence(memory_order_seq_cst);
    uint32_t futex = atomic_load_explicit(&shm->shared->futex, memory_order_relaxed);
    /* The increment disarms the futex, and makes FUTEX_WAIT return at once for members about to sleep. */
    if (futex & 1 && atomic_compare_exchange_strong(&shm->shared->futex, &futex, futex + 1))
        syscall(SYS_futex, &shm->shared->futex, FUTEX_WAKE, INT32_MAX, NULL, NULL, 0);
}

bool shm_futex_is_armed(const struct group_shm *shm)
{
    return atomic_load_explicit(&shm->shared->futex, memory_order_relaxed) & 1;
}

void shm_wake_for_posts(const struct group_shm *shm, uint64_t call)
{
    atomic_thread_fence(memory_order_seq_cst);
    if (!shm_futex_is_armed(shm) || load_acquire(&shm->shared->woken_for) >= call)
        return;
    store_release(&shm->shared->woken_for, call);
    shm_wake(shm);
}

void shm_set_daemon_sleep_seq(const struct group_shm *shm, uint32_t sleep_seq)
{
    atomic_store_explicit(&shm->shared->sleep_seq, sleep_seq, memory_order_relaxed);
    atomic_thread_fence(memory_order_seq_cst);
}

uint32_t shm_daemon_sleep_seq(const struct group_shm *shm)
{
    return atomic_load_explicit(&shm->shared->sleep_seq, memory_order_relaxed);
}

bool shm_has_sleepers(const struct group_shm *shm)
{
    return shm_daemon_sleep_seq(shm) || shm_futex_is_armed(shm);
}

void shm_withdraw(const struct group_shm *shm, uint32_t member)
{
    atomic_store(&shm_member_area(shm, member)->withdrawn, true);
    /* A reader must see the withdrawal before it sees the member reuse its input. */
    atomic_thread_fence(memory_order_seq_cst);
}

bool shm_is_writing(const struct group_shm *shm)
{
    return atomic_load(&shm->shared->writing);
}

void shm_begin_writing(const struct group_shm *shm)
{
    atomic_store(&shm->shared->writing, true);
}

bool shm_has_withdrawn(const struct group_shm *shm, uint32_t member)
{
    return atomic_load(&shm_member_area(shm, member)->withdrawn);
}

void shm_end_writing(const struct group_shm *shm)
{
    atomic_store_explicit(&shm->shared->writing, false, memory_order_release);
}

static void write_failure(struct failure *failure, uint32_t status, const char *cause)
{
    atomic_fetch_add(&failure->edits, 1);
    failure->status = status;
    snprintf(failure->cause, sizeof(failure->cause), "%s", cause);
    atomic_fetch_add(&failure->edits, 1);
}

void shm_fail(const struct group_shm *shm, uint64_t first_call, uint32_t status, const char *cause)
{
    write_failure(&shm->shared->failure, status, cause);
    store_release(&shm->shared->failure.first_call, first_call);
    shm_wake(shm);
}

void shm_set_gravest_failure(const struct group_shm *shm, uint32_t status, const char *cause)
{
    write_failure(&shm->shared->gravest_failure, status, cause);
}

static uint32_t read_failure(const struct failure *failure, char cause[CAUSE_BYTES])
{
    uint32_t status = 0;

    /* A seqlock read. Retries are bounded, because the daemon may have died while writing. */
    for (int attempt = 0; attempt < 1000; attempt++) {
        const uint32_t edits = failure->edits;
        status = failure->status;
        memcpy(cause, failure->cause, CAUSE_BYTES);
        atomic_thread_fence(memory_order_acquire);
        if (edits % 2 == 0 && edits == failure->edits)
            break;
        sched_yield();
    }
    cause[CAUSE_BYTES - 1] = '\0';
    return status;
}

uint32_t shm_failure(const struct group_shm *shm, char cause[CAUSE_BYTES])
{
    return read_failure(&shm->shared->failure, cause);
}

uint32_t shm_gravest_failure(const struct group_shm *shm, char cause[CAUSE_BYTES])
{
    return read_failure(&shm->shared->gravest_failure, cause);
}
