/* Shares the main thread among users. In each turn of the loop a user's requests get a little time, however
 * many connections they come on, so a flood delays neither other users nor the heartbeats. A client whose
 * user has no time left waits in line. */
#pragma once

#include "daemon/clients/client.h"

bool turns_allow(const struct client *client);
void turns_spend(const struct daemon *daemon, struct account *account, int64_t time);

void turns_defer(struct client *client);
/* Accepts a client that is not in line. */
void turns_forget(struct client *client);

/* Begins a turn with the clients in line, and says whether any still is. */
bool turns_begin(struct daemon *daemon);
