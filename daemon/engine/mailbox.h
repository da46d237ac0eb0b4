/* A queue of errands for one thread's event loop. It is the only way that the threads talk. */
#pragma once

#include <event2/event.h>

#include "proto/base/base.h"

struct mailbox;

/* `note` is a copy of what was posted, and lasts only for the call. */
typedef void errand(void *owner, void *note);

int mailbox_new(struct event_base *base, void *owner, struct mailbox **out);
/* Drops the errands that have not run. */
void mailbox_free(struct mailbox *mailbox);

/* From any thread. Errands run in the order posted. None may be lost, so this waits for memory if it must. */
void mailbox_post(struct mailbox *mailbox, errand *run, const void *note, size_t bytes);
