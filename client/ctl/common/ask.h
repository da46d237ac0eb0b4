/* One request to the daemon, and its reply. */
#pragma once

#include <limits.h>

#include "client/ctl/common/verb.h"
#include "proto/base/clock.h"
#include "proto/control.pb-c.h"
#include "proto/socket/channel.h"

/* A healthy daemon answers from its main thread, which never waits behind a collective. */
#define ASK_PATIENCE (5 * SECOND)

struct answer {
    Pb__Reply *reply; /* of the kind asked for; NULL on failure */
    char socket[PATH_MAX];
    struct channel channel; /* open until the cleanup, if `connected` */
    bool connected;
    bool absent; /* nothing listens there */
    char error[PATH_MAX + 256];
};

/* `socket` is as for socket_connect. Prints nothing: a failure is worded in `answer`, which must be zeroed or
 * hold an earlier answer. An argument that the daemon refuses is bad usage. */
enum outcome ask_with(const char *socket, Pb__Request request, int64_t patience, struct answer *answer);

/* The same, but over the connection of the earlier answer, if there was one. */
enum outcome ask_further(const char *socket, Pb__Request request, int64_t patience, struct answer *answer);

/* For a request that has no parameters. */
Pb__Request request_of(Pb__Request__KindCase kind);
enum outcome ask(const char *socket, Pb__Request__KindCase kind, int64_t patience, struct answer *answer);

/* As ask_further, with a question that the daemon puts to every node. */
enum outcome ask_inquiry(const char *socket, Pb__Inquiry *inquiry, struct answer *answer);

void answer_cleanup(struct answer *answer);
