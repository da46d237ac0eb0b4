/* One connection to the Unix socket. */
#include "daemon/clients/client.h"

#include <errno.h>
#include <stdarg.h>
#include <utlist.h>

#include "daemon/clients/discard.h"
#include "daemon/clients/region.h"
#include "daemon/clients/requests.h"
#include "daemon/drill/coach.h"
#include "daemon/group/failure.h"
#include "daemon/group/lobby.h"
#include "daemon/log.h"

/* Requests served for one client before the others get a turn. */
#define REQUESTS_PER_TURN 16
/* Of a client that is a thread of the daemon. It may leave without a word, but it does not die. */
#define UID_INTERNAL ((uid_t)-1)

void client_free(struct client *client)
{
    DL_DELETE(client->daemon->clients, client);
    if (client->readable)
        event_free(client->readable);
    if (client->writable)
        event_free(client->writable);
    shutdown(client->channel.fd, SHUT_RDWR);
    channel_close(&client->channel);
    regions_put(client->regions);
    message_free(client->tuning);
    free(client);
}

static void client_close(struct client *client)
{
    coach_lose_client(client);
    while (client->joiners)
        joiner_free(client->joiners);
    while (client->members)
        failure_lose_member(client->members, client->credentials.uid == UID_INTERNAL);
    for (uint32_t worker = 0; worker < WORKERS_MAX; worker++)
        if (client->doorbells[worker])
            engine_close_doorbell(client->daemon->crew.engines[worker], client->doorbells[worker]);
    client_free(client);
}

static void client_fail(struct client *client)
{
    client->failed = true;
    event_active(client->readable, EV_READ, 0);
}

/* A client is not listened to while it has replies to read, so one that never reads costs little. */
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

static void on_writable(UNUSED int fd, UNUSED short what, void *client)
{
    flush(client);
}

static void on_readable(UNUSED int fd, UNUSED short what, void *context)
{
    struct client *client = context;

    for (int turn = 0; turn < REQUESTS_PER_TURN && !client->failed && !client->channel.outgoing; turn++) {
        CLEANUP(message_free) Pb__Request *request = NULL;
        CLEANUP(discard) int passed_fd = -1;
        const int r = channel_receive(&client->channel, &pb__request__descriptor, &request, &passed_fd);
        if (r == -EAGAIN)
            break;
        if (r < 0 && r != -ECONNRESET)
            log_warning("closing the connection of pid %d: %s", client->credentials.pid, strerror(-r));
        if (r < 0)
            client->failed = true;
        else
            request_serve(client, request, &passed_fd);
    }
    if (client->failed)
        client_close(client);
}

int client_new(struct daemon *daemon, int fd)
{
    struct client *client = calloc(1, sizeof(*client));
    if (!client) {
        discard(fd);
        return -ENOMEM;
    }
    client->daemon = daemon;
    channel_open(&client->channel, fd, REQUEST_BYTES_MAX);
    client->channel.discard = discard;
    DL_APPEND(daemon->clients, client);

    client->readable = event_new(daemon->base, fd, EV_READ | EV_PERSIST, on_readable, client);
    client->writable = event_new(daemon->base, fd, EV_WRITE, on_writable, client);
    if (!client->readable || !client->writable || event_add(client->readable, NULL) < 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &client->credentials, &(socklen_t){sizeof(struct ucred)}) <
            0) {
        client_free(client);
        return -ENOMEM;
    }
    client->is_admin = client->credentials.uid == 0;
    return 0;
}

int client_new_internal(struct daemon *daemon, int fd, Pb__Tuning **tuning)
{
    const int r = client_new(daemon, fd);
    if (r < 0)
        return r;

    struct client *newest = daemon->clients->prev;
    newest->credentials.uid = UID_INTERNAL;
    newest->tuning = TAKE(*tuning);
    return 0;
}

void client_reply(struct client *client, uint32_t id, Pb__Reply *reply, int passed_fd)
{
    if (!id || client->failed)
        return;

    reply->id = id;
    if (channel_queue(&client->channel, &reply->base, passed_fd) < 0)
        client_fail(client);
    else
        flush(client);
}

void client_refuse(struct client *client, uint32_t id, Pb__Status status, const char *format, ...)
{
    char error[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error, sizeof(error), format, arguments);
    va_end(arguments);

    Pb__Reply reply = PB__REPLY__INIT;
    reply.result = status;
    reply.error = error;
    client_reply(client, id, &reply, -1);
}
