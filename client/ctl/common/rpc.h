/* Sends one request to the daemon, and waits for its reply. */
#pragma once

#include <limits.h>

#include "client/ctl/common/verb.h"
#include "proto/base/clock.h"
#include "proto/control.pb-c.h"
#include "proto/socket/channel.h"

/* The usual timeout. A healthy daemon replies from its main thread, which never waits for a collective. */
#define ASK_TIMEOUT (5 * SECOND)

struct answer {
    Pb__Reply *reply; /* of the kind asked for; NULL on failure */
    char socket[PATH_MAX];
    struct channel channel; /* open until the cleanup, if `connected` */
    bool connected;
    bool absent; /* nothing listens there */
    char error[PATH_MAX + 256];
};

/* Sends `request`, and waits up to `timeout` nanoseconds. `socket` is as for socket_connect. `answer` must be
 * zeroed or hold an earlier answer, whose reply is freed and whose connection is reused. On failure, prints
 * nothing and leaves a message in `answer->error`. Returns EXIT_USAGE if the daemon rejects an argument. */
enum exit_code rpc_call(const char *socket, Pb__Request request, int64_t timeout, struct answer *answer);

/* Returns a request of a kind that has no parameters. */
Pb__Request request_of(Pb__Request__KindCase kind);

/* Like rpc_call, for a request that has no parameters. It always opens a new connection. */
enum exit_code rpc_get(const char *socket, Pb__Request__KindCase kind, int64_t timeout,
                       struct answer *answer);

/* Like rpc_call, for an inquiry, which the daemon forwards to every node. */
enum exit_code rpc_inquire(const char *socket, Pb__Inquiry *inquiry, struct answer *answer);

/* Frees the reply and closes the connection. The answer may be used again. */
void answer_cleanup(struct answer *answer);
