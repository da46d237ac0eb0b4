/* Connects and authenticates outgoing TCP connections. */
#include "daemon/transport/ports/outbound.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/timerfd.h>
#include <uthash.h>

#include "daemon/transport/ports/handshake.h"
#include "daemon/transport/ports/interpose.h"
#include "daemon/util/thread.h"
#include "proto/base/clock.h"

/* An acceptor hangs up on a stalled handshake, or when it has no room. So a dial is tried this many times. */
#define HANG_UPS_MAX 8
#define SYN_INTERVAL (400 * MILLISECOND)

struct dial {
    int fd;
    UT_hash_handle hh;
    struct sockaddr_storage to;
    int64_t began; /* when its last SYN was sent */
    bool has_failed;
    bool connected; /* and so the handshake has begun */
    struct handshake handshake;
    unsigned hang_ups;

    int epoll; /* the epoll set that UCX asked to add it to, or -1 */
    struct epoll_event event;
};

struct failure {
    struct address to;
    const char *why;
};

static const struct identity *identity;
static int watcher; /* the thread's epoll */
static int retry_timer;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for the rest, and for all I/O on a dial */
static struct dial *dials;
static struct failure failures[256]; /* the latest, in a ring */
static size_t failure_count;
static bool is_retry_due;

static struct dial *find_dial(int fd)
{
    struct dial *dial;
    HASH_FIND_INT(dials, &fd, dial);
    return dial;
}

static struct failure *find_failure(const struct address *to)
{
    for (struct failure *failure = failures; failure < failures + LENGTH(failures); failure++)
        if (failure->to.port == to->port && strcmp(failure->to.host, to->host) == 0)
            return failure;
    return NULL;
}

/* A NULL `why` clears an earlier failure. */
static void note_failure(const struct dial *dial, const char *why)
{
    const struct address to = address_from_socket(&dial->to);
    struct failure *failure = find_failure(&to);
    if (!failure && why)
        failure = &failures[failure_count++ % LENGTH(failures)];
    if (failure)
        *failure = (struct failure){to, why};
}

static int watch(const struct dial *dial, int operation, uint32_t events)
{
    return real_epoll_ctl(watcher, operation, dial->fd, &(struct epoll_event){events, {.fd = dial->fd}});
}

static void dial_free(struct dial *dial)
{
    watch(dial, EPOLL_CTL_DEL, 0);
    HASH_DEL(dials, dial);
    free(dial);
}

static void pass_to_ucx(struct dial *dial)
{
    if (dial->epoll >= 0)
        real_epoll_ctl(dial->epoll, EPOLL_CTL_ADD, dial->fd, &dial->event);
    dial_free(dial);
}

static void arm_retry_timer(void)
{
    if (!is_retry_due)
        timerfd_settime(retry_timer, 0, &(struct itimerspec){.it_value = clock_timespec(SYN_INTERVAL / 4)},
                        NULL);
    is_retry_due = true;
}

/* Returns 0 or -errno. */
static int start_connecting(struct dial *dial)
{
    const struct sockaddr *to = (const struct sockaddr *)&dial->to;
    dial->connected = false;
    dial->began = clock_now();
    arm_retry_timer();
    return connect(dial->fd, to, socket_address_bytes(to)) == 0 || errno == EINPROGRESS ? 0 : -errno;
}

/* Resets the connection and drops what it has received, but keeps the socket. */
static bool disconnect(const struct dial *dial)
{
    return connect(dial->fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr)) == 0;
}

/* UCX detects a failure by the socket's pending error. Disconnecting sets one, unless the connection had
 * already ended. In that case this starts another connection just to abort it. If UCX writes before it
 * checks, the write consumes the error, and UCX sees end-of-file instead. */
static void fail_dial(struct dial *dial, const char *why)
{
    struct pollfd state = {.fd = dial->fd};

    note_failure(dial, why);
    dial->has_failed = true;
    bool emptied = disconnect(dial);
    if (poll(&state, 1, 0) >= 0 && !(state.revents & POLLERR) && start_connecting(dial) == 0)
        emptied = disconnect(dial);
    shutdown(dial->fd, SHUT_RDWR);
    if (emptied)
        pass_to_ucx(dial);
    else
        watch(dial, EPOLL_CTL_DEL, 0);
}

static const char *explain(int error)
{
    return error == ECONNREFUSED ? NOTHING_LISTENS : "the network does not reach it";
}

static void redial(struct dial *dial)
{
    disconnect(dial);
    const int r = start_connecting(dial);
    if (r < 0)
        fail_dial(dial, explain(-r));
    else
        watch(dial, EPOLL_CTL_MOD, EPOLLOUT);
}

static void on_hang_up(struct dial *dial)
{
    if (++dial->hang_ups < HANG_UPS_MAX)
        redial(dial);
    else
        fail_dial(dial, "it hangs up during the handshake, and its journal may say why");
}

static void continue_handshake(struct dial *dial)
{
    switch (handshake_advance(&dial->handshake)) {
    case HANDSHAKE_WAITING:
        break;
    case HANDSHAKE_PROVED:
        pass_to_ucx(dial);
        break;
    case HANDSHAKE_REFUSED:
        fail_dial(dial, dial->handshake.refusal);
        break;
    case HANDSHAKE_CUT:
        on_hang_up(dial);
        break;
    }
}

/* TCP may time out on a silent host before peer_timeout does. The dial then starts again. */
static void finish_connecting(struct dial *dial)
{
    /* The event may have been for an earlier socket with this number. */
    if (poll(&(struct pollfd){dial->fd, POLLOUT, 0}, 1, 0) <= 0)
        return;

    int error = 0;
    getsockopt(dial->fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)});
    if (error == ETIMEDOUT) {
        redial(dial);
    } else if (error == ECONNRESET || error == EPIPE) {
        on_hang_up(dial);
    } else if (error) {
        fail_dial(dial, explain(error));
    } else {
        dial->connected = true;
        handshake_begin(&dial->handshake, identity, dial->fd, DIALLER);
        watch(dial, EPOLL_CTL_MOD, EPOLLIN);
        continue_handshake(dial);
    }
}

/* The kernel would repeat a SYN after a second, and then at ever longer intervals. */
static void repeat_syns(void)
{
    struct dial *dial, *next;

    (void)!read(retry_timer, &(uint64_t){0}, sizeof(uint64_t));
    is_retry_due = false;
    HASH_ITER(hh, dials, dial, next) {
        if (dial->connected || dial->has_failed)
            continue;
        arm_retry_timer();
        if (clock_now() - dial->began >= SYN_INTERVAL &&
            poll(&(struct pollfd){dial->fd, POLLOUT, 0}, 1, 0) == 0)
            redial(dial);
    }
}

static void *serve_dials(UNUSED void *context)
{
    for (;;) {
        struct epoll_event event;
        if (epoll_wait(watcher, &event, 1, -1) < 1)
            continue;

        pthread_mutex_lock(&lock);
        struct dial *dial = find_dial(event.data.fd);
        if (event.data.fd == retry_timer)
            repeat_syns();
        else if (dial && dial->connected)
            continue_handshake(dial);
        else if (dial)
            finish_connecting(dial);
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

/* Takes `dial`. */
static int add_dial(struct dial *dial)
{
    HASH_ADD_INT(dials, fd, dial);
    if (!dial->hh.tbl) {
        free(dial);
        return -ENOMEM;
    }

    int r = start_connecting(dial);
    if (r == 0 && watch(dial, EPOLL_CTL_ADD, EPOLLOUT) < 0)
        r = -errno;
    note_failure(dial, NULL);
    if (r < 0)
        dial_free(dial);
    return r;
}

int outbound_dial(int fd, const struct sockaddr *to)
{
    struct dial *dial = malloc(sizeof(*dial));
    if (!dial)
        return -ENOMEM;
    *dial = (struct dial){.fd = fd, .epoll = -1};
    memcpy(&dial->to, to, socket_address_bytes(to));

    pthread_mutex_lock(&lock);
    const int r = add_dial(dial);
    pthread_mutex_unlock(&lock);
    return r;
}

bool outbound_defer_poll(int epoll, int operation, int fd, const struct epoll_event *event)
{
    pthread_mutex_lock(&lock);
    struct dial *dial = find_dial(fd);
    if (dial && operation == EPOLL_CTL_DEL) {
        dial->epoll = -1;
    } else if (dial) {
        dial->epoll = epoll;
        dial->event = *event;
    }
    pthread_mutex_unlock(&lock);
    return dial != NULL;
}

void outbound_forget(int fd)
{
    pthread_mutex_lock(&lock);
    struct dial *dial = find_dial(fd);
    if (dial)
        dial_free(dial);
    pthread_mutex_unlock(&lock);
}

const char *outbound_failure(const struct address *to)
{
    pthread_mutex_lock(&lock);
    const struct failure *failure = find_failure(to);
    const char *why = failure ? failure->why : NULL;
    pthread_mutex_unlock(&lock);
    return why;
}

int outbound_start(const struct identity *self)
{
    identity = self;
    watcher = epoll_create1(EPOLL_CLOEXEC);
    retry_timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (watcher < 0 || retry_timer < 0 ||
        real_epoll_ctl(watcher, EPOLL_CTL_ADD, retry_timer,
                       &(struct epoll_event){EPOLLIN, {.fd = retry_timer}}) < 0)
        return -errno;
    return thread_start_detached("colld-outbound", serve_dials);
}
