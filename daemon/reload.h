/* Reads colld.conf again. Running groups keep the tuning that they formed with, and what they have been
 * granted. */
#pragma once

#include "daemon/daemon.h"

void reload_answer(struct daemon *daemon, struct client *client, const Pb__Request *request);
/* Only the log hears how it went. */
void reload_unasked(struct daemon *daemon);
