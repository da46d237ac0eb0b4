/* Resolves a node's name on a separate thread, because a name server may take longer than peer_timeout. */
#pragma once

#include <event2/event.h>

#include "daemon/config/config.h"
#include "daemon/transport/host/address.h"

struct lookup;

/* Called from the event loop with the address, or with NULL and an error in `why`. It may free the lookup. */
typedef void lookup_done(void *context, const struct address *address, const char *why);

/* Starts resolving the node's host name. `done` is called once, unless the lookup is freed first. Returns
 * 0 or -errno. */
int lookup_new(struct event_base *base, const struct node *node, lookup_done *done, void *context,
               struct lookup **out);

/* Frees the lookup and cancels its callback, without waiting for the thread. Accepts NULL. */
void lookup_free(struct lookup *lookup);
