/* One rank of a trial. Functions that return bool return false after setting result->error. */
#include "daemon/tune/rank.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "control.pb-c.h"
#include "proto/base/memfd.h"
#include "proto/base/waiting.h"
#include "proto/shm/group_shm.h"
#include "proto/socket/channel.h"

#define REGION_ID 1
#define JOIN_TIMEOUT_MS 30000
#define ROOTS_WARMED_MAX 8
#define SLEEP_TIME (50 * MILLISECOND)

struct rank {
    const Pb__Trial *trial;
    const atomic_bool *cancelled;
    struct result *result;

    struct channel channel;
    int doorbell;
    uint8_t *region; /* the input, and then the output */
    size_t buffer_bytes;
    struct group_shm shm;
    uint32_t handle, rung;
    uint64_t posted;
    struct waiter waiter;
};

static bool fail(const struct rank *rank, const char *why)
{
    snprintf(rank->result->error, sizeof(rank->result->error), "%s", why);
    return false;
}

static int receive(struct channel *channel, Pb__Reply **reply, int *fd)
{
    int r;
    while ((r = channel_receive(channel, &pb__reply__descriptor, reply, fd)) == -EAGAIN)
        poll(&(struct pollfd){channel->fd, POLLIN, 0}, 1, -1);
    return r;
}

struct answer {
    Pb__Reply *reply;
    int fd;
};

static void answer_cleanup(const struct answer *answer)
{
    message_free(answer->reply);
    close_cleanup(&answer->fd);
}

/* The reply is NULL after a failure. */
static struct answer ask(struct rank *rank, Pb__Request request, int passed_fd)
{
    request.version = SOCKET_VERSION;
    request.id = 1;

    struct answer answer = {.fd = -1};
    int r = channel_queue(&rank->channel, &request.base, passed_fd) ?: channel_flush(&rank->channel);
    if (r == 0)
        r = receive(&rank->channel, &answer.reply, &answer.fd);
    if (r != 0 || answer.reply->result != PB__STATUS__OK) {
        fail(rank, r != 0 ? strerror(-r) : answer.reply->error);
        message_free(TAKE(answer.reply));
    }
    return answer;
}

static bool attach(struct rank *rank, uint32_t worker)
{
    Pb__Attach body = {PB_BASE(attach), .worker = worker};
    CLEANUP(answer) struct answer answer = ask(rank, REQUEST_OF(ATTACH, .attach = &body), -1);
    close_cleanup(&rank->doorbell);
    rank->doorbell = take_fd(&answer.fd);
    return answer.reply && (rank->doorbell >= 0 || fail(rank, strerror(EMFILE)));
}

static bool share_region(struct rank *rank)
{
    void *base;
    rank->buffer_bytes = roundup(rank->trial->size, 4 * KIB);
    CLEANUP(close) const int fd = memfd_sealed("colld-trial", SIDES * rank->buffer_bytes);
    const int r = fd < 0 ? fd : memfd_map(fd, SIDES * rank->buffer_bytes, &base);
    if (r < 0)
        return fail(rank, strerror(-r));
    rank->region = base;

    Pb__Region body = {PB_BASE(region), .id = REGION_ID};
    CLEANUP(answer) const struct answer answer = ask(rank, REQUEST_OF(ADD_REGION, .add_region = &body), fd);
    return answer.reply;
}

static bool join(struct rank *rank)
{
    char name[32];
    snprintf(name, sizeof(name), "tune-%016" PRIx64, rank->trial->tune);
    Pb__Join body = PB__JOIN__INIT;
    body.name = name;
    body.rank = rank->trial->rank;
    body.size = rank->trial->ranks;
    body.timeout_ms = JOIN_TIMEOUT_MS;

    CLEANUP(answer) const struct answer answer = ask(rank, REQUEST_OF(JOIN, .join = &body), -1);
    if (!answer.reply)
        return false;
    const Pb__Joined *joined = answer.reply->joined;
    rank->handle = joined->handle;
    const int r = answer.fd < 0 ? -EMFILE : shm_attach(&rank->shm, answer.fd);
    return r < 0 ? fail(rank, strerror(-r)) : !joined->worker || attach(rank, joined->worker);
}

static void leave(struct rank *rank)
{
    Pb__MemberRef body = {PB_BASE(member_ref), .handle = rank->handle};
    const struct answer answer = ask(rank, REQUEST_OF(LEAVE, .leave = &body), -1);
    answer_cleanup(&answer);
}

/* Posts a call the way libcolld posts a non-blocking one on shared buffers. A small vector's input is
 * inline in the slot, and starts with `value`. */
static void post(struct rank *rank, struct signature signature, int64_t value)
{
    struct slot *slot = shm_slot(&rank->shm, 0, ++rank->posted);

    slot->signature = signature;
    slot->needs_daemon = true;
    for (enum side side = INPUT; side < SIDES; side++)
        slot->places[side] = signature_involves(&signature, side, rank->trial->rank)
                                 ? ((place)REGION_ID << PLACE_OFFSET_BITS) + side * rank->buffer_bytes
                                 : PLACE_SHM;
    if (signature_info(&signature)->family == FAMILY_VECTOR && signature_bytes(&signature) <= INLINE_BYTES) {
        slot->places[INPUT] = PLACE_SHM;
        memcpy(slot->payload, &value, sizeof(value));
    }
    store_release(&slot->call, rank->posted);

    atomic_thread_fence(memory_order_seq_cst);
    const uint32_t sleep_seq = shm_daemon_sleep_seq(&rank->shm);
    if (sleep_seq && sleep_seq != rank->rung) {
        rank->rung = sleep_seq;
        send(rank->doorbell, &rank->handle, sizeof(rank->handle), MSG_NOSIGNAL);
    }
}

static bool await(struct rank *rank)
{
    const struct group_shm *shm = &rank->shm;
    const struct completion *completion = shm_completion(shm, rank->posted);
    const int64_t since = clock_now();
    uint32_t ticket = 0;

    while (load_acquire(&completion->call) != rank->posted) {
        const int64_t now = clock_now();
        if (*rank->cancelled)
            return fail(rank, "the trial was cancelled");
        if (shm_has_failed(shm, rank->posted)) {
            shm_failure(shm, rank->result->error);
            return false;
        }

        if (now - since < YIELD_TIME && yield_pays(&rank->waiter, now)) {
            yield_core(&rank->waiter, now, 0);
        } else if (!ticket) {
            ticket = shm_arm(shm);
        } else {
            shm_sleep(shm, ticket, SLEEP_TIME);
            ticket = 0;
        }
    }
    store_release(&shm_member_area(shm, 0)->retired, rank->posted);
    return completion->agreed || fail(rank, "the nodes disagree on the call");
}

static struct signature signature_of(const Pb__Trial *trial, uint64_t turn)
{
    struct signature signature = {.collective = trial->collective, .type = TYPE_FLOAT32, .op = OP_SUM};
    signature.count =
        trial->size / types[TYPE_FLOAT32].size / signature_most_blocks(&signature, trial->ranks);
    signature.root = collective_is_rooted(trial->collective) ? (int32_t)(turn % trial->ranks) : 0;
    return signature;
}

/* Times `calls` calls. A final allreduce gives every rank the slowest rank's time, so that all make the
 * same decision about the next batch, and start it together. */
static bool time_batch(struct rank *rank, uint64_t calls)
{
    const int64_t start = clock_now();
    for (uint64_t turn = 0; turn < calls; turn++) {
        post(rank, signature_of(rank->trial, turn), 0);
        if (!await(rank))
            return false;
    }

    post(rank, signature_make(COLLECTIVE_ALLREDUCE, 1, TYPE_INT64, OP_MAX, 0, rank->trial->ranks),
         clock_now() - start);
    if (!await(rank))
        return false;
    rank->result->calls = calls;
    memcpy(&rank->result->nanoseconds, rank->region + rank->buffer_bytes, sizeof(rank->result->nanoseconds));
    return true;
}

/* Times batches of growing size, and keeps the last result. The first batch is a warm-up that connects the
 * links and touches the buffers. The size only doubles, because a link that allows a burst may be far
 * slower after it. Stopping takes two long batches in a row, so that one stray delay cannot end the trial
 * and become its result. */
static bool time_calls(struct rank *rank)
{
    const uint64_t enough = rank->trial->duration / 3;
    const uint32_t roots = collective_is_rooted(rank->trial->collective) ? rank->trial->ranks : 1;
    if (!time_batch(rank, MIN(roots, ROOTS_WARMED_MAX)))
        return false;

    for (uint64_t calls = 2;; calls *= 2) {
        const uint64_t expected = calls * rank->result->nanoseconds / rank->result->calls;
        if (!time_batch(rank, calls))
            return false;
        if (expected >= enough / 2 && rank->result->nanoseconds >= enough)
            return true;
    }
}

void rank_run(const Pb__Trial *trial, int fd, const atomic_bool *cancelled, struct result *result)
{
    struct rank rank = {trial, cancelled, result, .doorbell = -1};
    channel_open(&rank.channel, fd, REPLY_BYTES_MAX);

    if (attach(&rank, 0) && share_region(&rank) && join(&rank) && time_calls(&rank))
        leave(&rank);

    shm_detach(&rank.shm);
    if (rank.region)
        munmap(rank.region, SIDES * rank.buffer_bytes);
    close_cleanup(&rank.doorbell);
    channel_close(&rank.channel);
}
