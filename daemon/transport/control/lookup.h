/* Looks a node's name up on a thread of its own, since a name server may take longer than peer_timeout. */
#pragma once

#include <event2/event.h>

#include "daemon/config/config.h"
#include "daemon/transport/host/address.h"

struct lookup;

/* Called from the event loop, with an address or else why there is none. It may free the lookup. */
typedef void lookup_done(void *context, const struct address *address, const char *why);

int lookup_new(struct event_base *base, const struct node *node, lookup_done *done, void *context,
               struct lookup **out);
/* Does not wait for the thread. */
void lookup_free(struct lookup *lookup);
