/* Sends and receives, from the user's call to the end of the wait. */
#pragma once

#include "client/lib/mailbox.h"

/* Does colld_wait for a send or receive, until a deadline from wait_deadline. */
colld_status message_wait(struct message *message, int64_t until);

/* Does stream_queue_wait, and sets colld_last_source if the call is a receive. */
colld_status message_wait_queued(struct stream_call *call, int64_t until);
