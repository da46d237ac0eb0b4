/* The process's one connection to its daemon, shared by all its groups and threads. */
#include "client/lib/process/connection.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <utlist.h>

#include "client/lib/process/idle.h"
#include "proto/base/limit.h"
#include "proto/socket/locate.h"

#define CONNECT_ATTEMPTS 4

struct pending_request {
    struct pending_request *prev, *next;
    Pb__Request *request;
    int passed_fd;
    int64_t asked;
    struct answer *answer;
};

/* A lost connection stays here until its groups have left. */
static struct {
    pthread_mutex_t lock;
    struct connection *list;
    uint64_t last_serial;
} connections = {.lock = PTHREAD_MUTEX_INITIALIZER};

void answer_cleanup(struct answer *answer)
{
    message_free(answer->reply);
    close_cleanup(&answer->fd);
}

static void mark_lost(struct connection *connection)
{
    connection->lost = true;
    shutdown(connection->channel.fd, SHUT_RDWR);
}

static int send_request(struct connection *connection, Pb__Request *request, int passed_fd)
{
    request->version = SOCKET_VERSION;
    const int r = channel_queue(&connection->channel, &request->base, passed_fd);
    /* Ignore an error: the daemon's refusal may still be waiting to be read, followed by the end of the
     * stream. */
    channel_flush(&connection->channel);
    return r;
}

/* Resends the unanswered requests after a daemon restart. The new daemon detects duplicates. */
static void resend_pending(struct connection *connection, uint64_t successor)
{
    for (const struct pending_request *pending = connection->pending; pending; pending = pending->next) {
        Pb__Repetition repetition = PB__REPETITION__INIT;
        repetition.successor = successor;
        repetition.waited_ms = (uint32_t)((clock_now() - pending->asked) / MILLISECOND);
        Pb__Request request = *pending->request;
        request.repeated = &repetition;
        if (!pending->answer->reply && send_request(connection, &request, pending->passed_fd) < 0)
            mark_lost(connection);
    }
}

static void dispatch_replies(struct connection *connection)
{
    for (;;) {
        struct answer answer = ANSWER_NONE;
        const int r =
            channel_receive(&connection->channel, &pb__reply__descriptor, &answer.reply, &answer.fd);
        if (r < 0) {
            if (r != -EAGAIN)
                mark_lost(connection);
            return;
        }

        if (answer.reply->kind_case == PB__REPLY__KIND_SUCCESSOR)
            resend_pending(connection, answer.reply->successor);

        struct pending_request *pending;
        DL_SEARCH_SCALAR(connection->pending, pending, request->id, answer.reply->id);
        if (pending && !pending->answer->reply)
            *pending->answer = answer;
        else
            answer_cleanup(&answer);
    }
}

/* Called and returns with the lock held. One thread polls, and the others wait for what it finds. */
static void listen_until(struct connection *connection, int64_t until)
{
    if (connection->listening) {
        const struct timespec when = clock_timespec(until);
        pthread_cond_clockwait(&connection->answered, &connection->lock, CLOCK_MONOTONIC, &when);
        return;
    }

    const bool unsent = channel_flush(&connection->channel) == -EAGAIN;
    struct pollfd watched = {connection->channel.fd, unsent ? POLLIN | POLLOUT : POLLIN, 0};
    const int64_t span = until - clock_now();
    connection->listening = true;
    pthread_mutex_unlock(&connection->lock);
    poll(&watched, 1, span > 0 ? (int)howmany(span, MILLISECOND) : 0);
    pthread_mutex_lock(&connection->lock);
    connection->listening = false;

    dispatch_replies(connection);
    pthread_cond_broadcast(&connection->answered);
}

colld_status connection_request(struct connection *connection, Pb__Request *request, int passed_fd,
                                int64_t deadline, struct answer *answer)
{
    pthread_mutex_lock(&connection->lock);
    request->id = connection->last_id = connection->last_id % UINT32_MAX + 1;
    struct pending_request pending = {
        .request = request, .passed_fd = passed_fd, .asked = clock_now(), .answer = answer};
    DL_APPEND(connection->pending, &pending);

    const int r = send_request(connection, request, passed_fd);
    bool late = false;
    while (r == 0 && !answer->reply && !connection->lost && !late) {
        pthread_mutex_unlock(&connection->lock);
        const int64_t until = idle_run() + clock_now();
        pthread_mutex_lock(&connection->lock);
        if (!answer->reply)
            listen_until(connection, until);
        late = !answer->reply && until > deadline;
    }
    /* Disconnect, or the daemon could act on a request that the caller has given up on. */
    if (late)
        mark_lost(connection);
    DL_DELETE(connection->pending, &pending);
    pthread_mutex_unlock(&connection->lock);

    if (r < 0)
        return fail(COLLD_ERR_SYSTEM, "cannot send to the daemon at %s: %s", connection->path,
                    limit_explain(-r));
    if (!answer->reply)
        return fail(COLLD_ERR_NO_DAEMON, "the daemon at %s %s", connection->path,
                    late ? "does not answer" : "has gone");
    if (answer->reply->result != PB__STATUS__OK)
        return fail((colld_status)answer->reply->result, "%s", answer->reply->error);
    return COLLD_OK;
}

void connection_notify(struct connection *connection, Pb__Request *request)
{
    const int64_t deadline = clock_now() + 10 * SECOND;

    pthread_mutex_lock(&connection->lock);
    /* The daemon stops reading while too many of its messages are unread, so read them first. */
    if (!connection->listening)
        dispatch_replies(connection);
    const int r = send_request(connection, request, -1);
    while (channel_flush(&connection->channel) == -EAGAIN && clock_now() < deadline)
        listen_until(connection, clock_now() + MILLISECOND);
    /* Other ranks may depend on this message. Disconnecting at least tells them that it will not come. */
    if (r < 0 || connection->channel.outgoing)
        mark_lost(connection);
    pthread_mutex_unlock(&connection->lock);
}

void doorbell_ring(int doorbell, uint32_t handle)
{
    TEMP_FAILURE_RETRY(send(doorbell, &handle, sizeof(handle), MSG_NOSIGNAL));
}

bool doorbell_is_closed(int doorbell)
{
    struct pollfd watched = {doorbell, POLLRDHUP, 0};
    return poll(&watched, 1, 0) > 0;
}

static colld_status attach(struct connection *connection, uint32_t worker, int64_t deadline)
{
    Pb__Attach attach = {PB_BASE(attach), .worker = worker};
    Pb__Request request = REQUEST_OF(ATTACH, .attach = &attach);

    CLEANUP(answer) struct answer answer = ANSWER_NONE;
    const colld_status status = connection_request(connection, &request, -1, deadline, &answer);
    if (status != COLLD_OK)
        return status;
    if (answer.fd < 0)
        return fail(COLLD_ERR_LIMIT, "this process has too many open files to take the daemon's doorbell: %s",
                    limit_describe(RLIMIT_NOFILE));
    /* A frozen daemon stops reading, so sends must time out. A waiting rank rings again if a ring is
     * dropped. */
    setsockopt(answer.fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1}, sizeof(struct timeval));
    connection->doorbells[worker] = take_fd(&answer.fd);
    return COLLD_OK;
}

colld_status connection_doorbell(struct connection *connection, uint32_t worker, int64_t deadline,
                                 int *doorbell)
{
    worker %= WORKERS_MAX;
    pthread_mutex_lock(&connection->attaching);
    const colld_status status =
        connection->doorbells[worker] < 0 ? attach(connection, worker, deadline) : COLLD_OK;
    pthread_mutex_unlock(&connection->attaching);
    *doorbell = connection->doorbells[worker];
    return status;
}

static void close_doorbells(struct connection *connection)
{
    for (size_t worker = 0; worker < WORKERS_MAX; worker++) {
        close_cleanup(&(int){connection->doorbells[worker]});
        connection->doorbells[worker] = -1;
    }
}

static void connection_free(struct connection *connection)
{
    channel_close(&connection->channel);
    close_doorbells(connection);
    free(connection);
}
DEFINE_CLEANUP(struct connection *, connection_free)

static colld_status try_to_connect(int64_t deadline, bool *was_cut, struct connection **out)
{
    CLEANUP(connection_free) struct connection *connection = malloc(sizeof(*connection));
    if (!connection)
        return fail_for_memory();
    *connection = (struct connection){
        .serial = ++connections.last_serial,
        .attaching = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .answered = PTHREAD_COND_INITIALIZER,
    };

    for (size_t worker = 0; worker < WORKERS_MAX; worker++)
        connection->doorbells[worker] = -1;

    const int fd = socket_connect(NULL, connection->path);
    channel_open(&connection->channel, fd, REPLY_BYTES_MAX);
    if (fd < 0) {
        char text[ERROR_BYTES];
        socket_explain(fd, connection->path, text, sizeof(text));
        if (fd == -EMFILE)
            return fail(COLLD_ERR_SYSTEM, "%s", text);
        return fail(fd == -EACCES ? COLLD_ERR_DENIED : COLLD_ERR_NO_DAEMON, "%s", text);
    }

    const colld_status status = attach(connection, 0, deadline);
    *was_cut = status == COLLD_ERR_NO_DAEMON && connection->lost && clock_now() < deadline;
    if (status != COLLD_OK)
        return status;

    /* The socket itself may be the service manager's, but the daemon made the doorbell. */
    struct ucred daemon = {0};
    getsockopt(connection->doorbells[0], SOL_SOCKET, SO_PEERCRED, &daemon, &(socklen_t){sizeof(daemon)});
    connection->daemon_pid = daemon.pid;
    *out = TAKE(connection);
    return COLLD_OK;
}

/* A daemon that crashes before it has stored a new connection takes that with it. Its successor listens on
 * the same socket. */
static colld_status connection_new(int64_t deadline, struct connection **out)
{
    colld_status status = COLLD_OK;
    bool was_cut = true;

    for (int attempt = 0; was_cut && attempt < CONNECT_ATTEMPTS; attempt++) {
        was_cut = false;
        status = try_to_connect(deadline, &was_cut, out);
    }
    return status;
}

static void lock_connections(void)
{
    pthread_mutex_lock(&connections.lock);
}

static void unlock_connections(void)
{
    pthread_mutex_unlock(&connections.lock);
}

/* A child that kept the socket open would hide its parent's death from the daemon. */
static void disown_connections(void)
{
    struct connection *connection;
    DL_FOREACH(connections.list, connection) {
        close(take_fd(&connection->channel.fd));
        close_doorbells(connection);
        connection->inherited = true;
        connection->lost = true;
    }
    unlock_connections();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(lock_connections, unlock_connections, disown_connections);
}

colld_status connection_get(int64_t deadline, struct connection **out)
{
    colld_status status = COLLD_OK;

    lock_connections();
    struct connection *newest = connections.list;
    if (!newest || newest->lost || doorbell_is_closed(newest->doorbells[0])) {
        newest = NULL;
        status = connection_new(deadline, &newest);
        if (newest)
            DL_PREPEND(connections.list, newest);
    }
    if (newest) {
        newest->references++;
        *out = newest;
    }
    unlock_connections();
    return status;
}

struct connection *connection_find(uint64_t serial)
{
    struct connection *connection;

    lock_connections();
    DL_SEARCH_SCALAR(connections.list, connection, serial, serial);
    if (connection)
        connection->references++;
    unlock_connections();
    return connection;
}

void connection_put(struct connection *connection)
{
    lock_connections();
    assert(connection->references > 0);
    if (--connection->references == 0) {
        DL_DELETE(connections.list, connection);
        connection_free(connection);
    }
    unlock_connections();
}
