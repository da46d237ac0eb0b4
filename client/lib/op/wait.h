/* Waiting for calls: spin briefly, then yield, then sleep. */
#pragma once

#include "client/lib/op/group.h"

/* Returns when every call up to `call` has finished or failed. The caller holds the group's lock. Meanwhile
 * other threads may wait for their requests, but not post. */
void wait_for_calls(struct colld_group *group, uint64_t call);

/* Does colld_wait for a collective's request, until a deadline from wait_deadline. */
colld_status wait_for_request(struct colld_request *request, int64_t until);

/* Converts colld_wait's timeout to a time by clock_now. That is 0 for a poll, and NEVER for no limit. */
int64_t wait_deadline(int timeout_ms);

/* Returns true while this thread has colld_promise_wait enabled. */
bool wait_is_promised(void);

/* Work that only a waiting thread can do. It runs with no lock held, and returns true if work is left. */
typedef bool wait_hook(void);

/* Makes every thread that waits call `hook` now and then. */
void wait_set_hook(wait_hook *hook);

/* Calls the hook, if there is one, and returns true if it has work left. */
bool wait_run_hook(void);

/* Returns how long to sleep before polling again, in a wait that has lasted `waited`. */
int64_t wait_poll_interval(int64_t waited);
