/* Reloads colld.conf. Running groups keep the tuning that they formed with, and the resources that they
 * already have. */
#pragma once

#include "daemon/daemon.h"

/* Serves a reload request: checks the client's permission, reloads, and replies with what changed. */
void reload_answer(struct daemon *daemon, struct client *client, const Pb__Request *request);

/* Reloads on SIGHUP, and logs the result. */
void reload_on_signal(struct daemon *daemon);
