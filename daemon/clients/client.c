/* One connection to the Unix socket. */
#include "daemon/clients/client.h"

#include <assert.h>
#include <errno.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <utlist.h>

#include "daemon/resource/region.h"
#include "daemon/util/async_close.h"
#include "daemon/util/log.h"
#include "daemon/util/timer.h"
#include "proto/base/clock.h"

/* Connections allowed beyond the limit, so that a user at the limit can still run collctl and be told why
 * a join is refused. */
#define SPARE_CONNECTIONS 16
#define TIME_PER_TURN MILLISECOND

static bool has_time_left(const struct client *client)
{
    return client->account->turn != client->clients->turn || client->account->spent < TIME_PER_TURN;
}

static void charge_time(const struct clients *clients, struct account *account, int64_t time)
{
    account->spent = account->turn == clients->turn ? account->spent + time : time;
    account->turn = clients->turn;
}

static void defer(struct client *client)
{
    event_del(client->readable);
    if (client->prev_deferred)
        return;
    DL_APPEND2(client->clients->deferred, client, prev_deferred, next_deferred);
}

static void undefer(struct client *client)
{
    if (!client->prev_deferred)
        return;
    DL_DELETE2(client->clients->deferred, client, prev_deferred, next_deferred);
    client->prev_deferred = NULL;
}

void client_free(struct client *client)
{
    assert(!client->joining_ranks && !client->members);
    DL_DELETE(client->clients->list, client);
    undefer(client);
    if (client->account && !client->charge.used)
        client->account->spare_connections--;
    charge_release(&client->charge);
    if (client->death) {
        const int process = event_get_fd(client->death);
        event_free(client->death);
        close(process);
    }
    event_destroy(client->readable);
    event_destroy(client->writable);
    shutdown(client->channel.fd, SHUT_RDWR);
    channel_close(&client->channel);
    regions_put(client->regions);
    message_free(client->tuning);
    free(client);
}

static void client_close(struct client *client)
{
    /* First, so that the service manager's copies are not the last to close; see async_close.h. */
    fd_bundle_free(TAKE(client->fd_bundle));
    client->clients->owner.closing(client->clients->owner.context, client);
    for (uint32_t worker = 0; worker < WORKERS_MAX; worker++)
        if (client->doorbells[worker])
            engine_close_doorbell(client->doorbells[worker]);
    client_free(client);
}

static void client_fail(struct client *client)
{
    client->failed = true;
    event_active(client->readable, EV_READ, 0);
}

/* Requests are not read while replies are queued, so a client that never reads uses little memory. */
static void flush(struct client *client)
{
    const int r = channel_flush(&client->channel);
    if (r == -EAGAIN) {
        event_del(client->readable);
        event_add(client->writable, NULL);
    } else if (r < 0 || event_add(client->readable, NULL) < 0) {
        client_fail(client);
    }
}

static void send_reply(struct client *client, const Pb__Reply *reply, int passed_fd)
{
    if (channel_queue(&client->channel, &reply->base, passed_fd) < 0)
        client_fail(client);
    else
        flush(client);
}

static void on_writable(UNUSED int fd, UNUSED short what, void *client)
{
    flush(client);
}

static void serve(struct client *client)
{
    CLEANUP(message_free) Pb__Request *request = NULL;
    CLEANUP(async_close) int passed_fd = -1;

    const int r = channel_receive(&client->channel, &pb__request__descriptor, &request, &passed_fd);
    if (r == 0)
        client->clients->owner.request(client->clients->owner.context, client, request, &passed_fd);
    else if (r != -EAGAIN)
        client->failed = true;
    if (r < 0 && r != -EAGAIN && r != -ECONNRESET)
        log_warning("closing the connection of pid %d: %s", client->credentials.pid, strerror(-r));
}

static void on_readable(UNUSED int fd, UNUSED short what, void *context)
{
    struct client *client = context;
    const struct clients *clients = client->clients;
    struct account *account = client->account;
    const int64_t start = clock_now();

    if (!client->failed && !has_time_left(client))
        defer(client);
    else if (!client->failed && !client->channel.outgoing)
        serve(client);
    if (client->failed)
        client_close(client);
    charge_time(clients, account, clock_now() - start);
}

bool clients_begin_turn(struct clients *clients)
{
    struct client *client, *next;

    clients->turn++;
    DL_FOREACH_SAFE2(clients->deferred, client, next, next_deferred) {
        if (has_time_left(client)) {
            undefer(client);
            flush(client);
            on_readable(client->channel.fd, EV_READ, client);
        }
    }
    return clients->deferred;
}

/* Only shuts the socket down, so that requests sent before the process died are still read. */
static void on_death(UNUSED int fd, UNUSED short what, void *client)
{
    shutdown(((struct client *)client)->channel.fd, SHUT_RDWR);
}

/* If the process is in a pid namespace that the daemon cannot see, only its socket closing shows that it
 * has died. */
void client_watch_process(struct client *client)
{
    CLEANUP(close) int process = (int)syscall(SYS_pidfd_open, client->credentials.pid, 0);
    if (process < 0 && errno == ESRCH)
        on_death(-1, 0, client);
    if (process < 0)
        return;
    client->death = event_new(client->runtime->base, process, EV_READ, on_death, client);
    if (client->death) {
        take_fd(&process);
        event_add(client->death, NULL);
    }
}

static bool is_admin(const struct client *client)
{
    const gid_t admins = client->runtime->node_table->config->admin_group;
    if (client->credentials.uid == 0 || client->credentials.gid == admins)
        return true;

    socklen_t bytes = 0;
    getsockopt(client->channel.fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &bytes);
    CLEANUP(free) gid_t *groups = bytes ? malloc(bytes) : NULL;
    if (!groups || getsockopt(client->channel.fd, SOL_SOCKET, SO_PEERGROUPS, groups, &bytes) < 0)
        return false;
    for (size_t i = 0; i < bytes / sizeof(*groups); i++)
        if (groups[i] == admins)
            return true;
    return false;
}

static int identify(struct client *client, bool internal)
{
    if (getsockopt(client->channel.fd, SOL_SOCKET, SO_PEERCRED, &client->credentials,
                   &(socklen_t){sizeof(struct ucred)}) < 0)
        return -errno;
    if (internal)
        client->credentials.uid = UID_INTERNAL;
    client->is_admin = !internal && is_admin(client);

    client->account = account_get(&client->runtime->accounts, client->credentials.uid);
    if (!client->account)
        return -ENOMEM;
    if (account_charge(client->account, RESOURCE_CONNECTIONS, 1, &client->charge) == 0 ||
        ++client->account->spare_connections <= SPARE_CONNECTIONS)
        return 0;

    client_refuse_limit(client, FIRST_REQUEST_ID, RESOURCE_CONNECTIONS);
    return -EDQUOT;
}

static int open_client(struct clients *clients, int fd, bool internal)
{
    struct client *client = calloc(1, sizeof(*client));
    if (!client) {
        async_close(fd);
        return -ENOMEM;
    }
    client->clients = clients;
    client->runtime = clients->runtime;
    channel_open(&client->channel, fd, REQUEST_BYTES_MAX);
    client->channel.discard = async_close;
    DL_APPEND(clients->list, client);

    client->readable = event_new(clients->runtime->base, fd, EV_READ | EV_PERSIST, on_readable, client);
    client->writable = event_new(clients->runtime->base, fd, EV_WRITE, on_writable, client);
    const int r = client->readable && client->writable && event_add(client->readable, NULL) == 0
                      ? identify(client, internal)
                      : -ENOMEM;
    if (r < 0)
        client_free(client);
    return r;
}

int client_new(struct clients *clients, int fd)
{
    return open_client(clients, fd, false);
}

int client_new_internal(struct clients *clients, int fd, Pb__Tuning **tuning)
{
    const int r = open_client(clients, fd, true);
    if (r == 0)
        clients->list->prev->tuning = TAKE(*tuning);
    return r;
}

/* The socket is stored last. If the daemon crashes before that, the client finds it closed and connects
 * again. */
void client_save(struct client *client, uint32_t worker, int doorbell)
{
    if (client->credentials.uid != UID_INTERNAL)
        client->fd_bundle = fd_bundle_new(client->runtime->store, FD_BUNDLE_CLIENT, 0);
    fd_bundle_assign(client->fd_bundle, &client->account->stored);
    if (doorbell >= 0)
        fd_bundle_put(&client->fd_bundle, ITEM_DOORBELL, worker, doorbell);
    fd_bundle_put(&client->fd_bundle, ITEM_SOCKET, 0, client->channel.fd);
}

static bool inherit_resources(struct client *client)
{
    const struct engine_pool *pool = &client->runtime->engine_pool;
    uint32_t index;
    bool ok = true;

    for (int fd; (fd = fd_bundle_take(client->fd_bundle, ITEM_DOORBELL, &index)) >= 0;) {
        client->regions = client->regions ?: regions_new(client->account);
        client->doorbells[index % WORKERS_MAX] = engine_open_doorbell(engine_pool_engine(pool, index), fd);
        ok &= client->regions && client->doorbells[index % WORKERS_MAX];
    }
    while (ok && client->regions) {
        CLEANUP(close) int fd = fd_bundle_take(client->fd_bundle, ITEM_REGION, &index);
        if (fd < 0)
            break;
        ok = regions_add(client->regions, index, &fd, &(enum resource){0}) == 0;
    }
    return ok;
}

void client_inherit(struct clients *clients, struct fd_bundle *bundle)
{
    const int fd = fd_bundle_take(bundle, ITEM_SOCKET, NULL);
    if (fd < 0 || client_new(clients, fd) < 0)
        return fd_bundle_free(bundle);

    struct client *client = clients->list->prev;
    client->fd_bundle = bundle;
    fd_bundle_assign(bundle, &client->account->stored);
    if (!inherit_resources(client))
        return client_close(client);
    if (!client->regions)
        return fd_bundle_free(TAKE(client->fd_bundle));

    client_watch_process(client);
    client_notify(client, REPLY(SUCCESSOR, .successor = clients->runtime->node_table->incarnation));
}

void client_notify(struct client *client, const Pb__Reply *reply)
{
    if (!client->failed)
        send_reply(client, reply, -1);
}

void client_reply(struct client *client, uint32_t id, Pb__Reply *reply, int passed_fd)
{
    reply->id = id;
    if (id && !client->failed)
        send_reply(client, reply, passed_fd);
}

void client_refuse(struct client *client, uint32_t id, Pb__Status status, const char *format, ...)
{
    char error[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error, sizeof(error), format, arguments);
    va_end(arguments);

    Pb__Reply reply = {PB_BASE(reply), .result = status, .error = error};
    client_reply(client, id, &reply, -1);
}

void client_refuse_for_memory(struct client *client, uint32_t id)
{
    client_refuse(client, id, PB__STATUS__SYSTEM, "the daemon is out of memory");
}

void client_refuse_limit(struct client *client, uint32_t id, enum resource resource)
{
    char text[LIMIT_TEXT_BYTES];
    client_refuse(client, id, PB__STATUS__LIMIT, "%s",
                  account_explain(client->account, resource, client->runtime->node_table->self.name, text));
}
