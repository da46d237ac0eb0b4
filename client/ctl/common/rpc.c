/* Sends one request to the daemon, and waits for its reply. */
#include "client/ctl/common/rpc.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>

#include "proto/socket/locate.h"

void answer_cleanup(struct answer *answer)
{
    message_free(TAKE(answer->reply));
    if (answer->connected)
        channel_close(&answer->channel);
    answer->connected = false;
}

static int receive(struct channel *channel, int64_t deadline, Pb__Reply **reply)
{
    for (;;) {
        CLEANUP(close) int passed_fd = -1;
        const int r = channel_receive(channel, &pb__reply__descriptor, reply, &passed_fd);
        if (r != -EAGAIN)
            return r;

        const int64_t left = deadline - clock_now();
        if (left <= 0)
            return -ETIMEDOUT;
        struct pollfd readable = {.fd = channel->fd, .events = POLLIN};
        poll(&readable, 1, (int)MIN(howmany(left, MILLISECOND), INT_MAX));
    }
}

/* With no request outstanding, the socket has room for any request, so sending never blocks. */
static int exchange(struct channel *channel, const Pb__Request *request, int64_t deadline, Pb__Reply **reply)
{
    const int r = channel_queue(channel, &request->base, -1);
    /* If this fails, the daemon has hung up, and may have said why first. */
    channel_flush(channel);
    return r ?: receive(channel, deadline, reply);
}

static int connect_to_daemon(struct answer *answer, const char *socket)
{
    const int fd = socket_connect(socket, answer->socket);
    if (fd < 0)
        return fd;
    channel_open(&answer->channel, fd, REPLY_BYTES_MAX);
    answer->connected = true;
    return 0;
}

static enum exit_code explain_no_reply(struct answer *answer, int error)
{
    answer->absent = error == -ENOENT || error == -ECONNREFUSED;
    if (error == -ETIMEDOUT || error == -EAGAIN)
        snprintf(
            answer->error, sizeof(answer->error),
            "the daemon at %s does not answer: it may be stopped or stuck; see \"systemctl status colld\"",
            answer->socket);
    else
        socket_explain(error, answer->socket, answer->error, sizeof(answer->error));

    if (error == -ENAMETOOLONG)
        return EXIT_USAGE;
    return error == -EACCES ? EXIT_DENIED : EXIT_NO_DAEMON;
}

static enum exit_code explain_refusal(struct answer *answer, const Pb__Reply *reply)
{
    if (reply->result == PB__STATUS__ARGUMENT || reply->result == PB__STATUS__ABORTED) {
        snprintf(answer->error, sizeof(answer->error), "%s", reply->error);
        return reply->result == PB__STATUS__ARGUMENT ? EXIT_USAGE : EXIT_FAILED;
    }
    snprintf(answer->error, sizeof(answer->error), "the daemon at %s refused: %s", answer->socket,
             *reply->error ? reply->error : "it answered another question");
    return reply->result == PB__STATUS__DENIED ? EXIT_DENIED : EXIT_FAILED;
}

/* Returns true if the reply is a success of the right kind. Its field has the same name as the request's. */
static bool answers(const Pb__Reply *reply, Pb__Request__KindCase kind)
{
    const char *name = protobuf_c_message_descriptor_get_field(&pb__request__descriptor, kind)->name;
    return reply->result == PB__STATUS__OK &&
           reply->kind_case ==
               protobuf_c_message_descriptor_get_field_by_name(&pb__reply__descriptor, name)->id;
}

enum exit_code rpc_call(const char *socket, Pb__Request request, int64_t timeout, struct answer *answer)
{
    request.version = SOCKET_VERSION;
    request.id = 1;

    message_free(TAKE(answer->reply));
    answer->absent = false;
    if (pb__request__get_packed_size(&request) > REQUEST_BYTES_MAX) {
        snprintf(answer->error, sizeof(answer->error), "an argument is too long");
        return EXIT_USAGE;
    }

    CLEANUP(message_free) Pb__Reply *reply = NULL;
    const int64_t deadline = clock_now() + timeout;
    int r = answer->connected ? 0 : connect_to_daemon(answer, socket);
    if (r == 0)
        r = exchange(&answer->channel, &request, deadline, &reply);
    if (r != 0)
        return explain_no_reply(answer, r);
    if (!answers(reply, request.kind_case))
        return explain_refusal(answer, reply);
    answer->reply = TAKE(reply);
    return EXIT_OK;
}

Pb__Request request_of(Pb__Request__KindCase kind)
{
    static Pb__Empty empty = PB__EMPTY__INIT;
    Pb__Request request = PB__REQUEST__INIT;
    request.kind_case = kind;
    request.status = &empty; /* in a union with the other kinds */
    return request;
}

enum exit_code rpc_get(const char *socket, Pb__Request__KindCase kind, int64_t timeout, struct answer *answer)
{
    answer_cleanup(answer);
    return rpc_call(socket, request_of(kind), timeout, answer);
}

enum exit_code rpc_inquire(const char *socket, Pb__Inquiry *inquiry, struct answer *answer)
{
    return rpc_call(socket, REQUEST_OF(INQUIRE, .inquire = inquiry), ASK_TIMEOUT, answer);
}
