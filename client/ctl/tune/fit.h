/* Finds the figures of [tuning] under which the daemon's model best predicts some measured calls. */
#pragma once

#include "client/ctl/tune/session.h"

/* A shaper lets a burst of some 256K through at any speed, so smaller calls do not show a link's bandwidth.
 */
#define BANDWIDTH_BOUND_BYTES MIB

/* If not, the fit keeps the daemon's figures for the network's bandwidth. */
bool fit_measures_bandwidth(const struct session *session);

/* Sets the session's tuning. Returns the typical factor between a prediction and its measurement. */
double fit_tuning(struct session *session);
