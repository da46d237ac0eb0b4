/* Fits the values of [tuning], so that the daemon's cost model best predicts a set of measured calls. It
 * minimizes the squared logarithmic error by a pattern search. */
#pragma once

#include "client/ctl/tune/session.h"

/* A traffic shaper passes a burst of about 256K at full speed, so smaller calls do not show a link's
 * bandwidth. */
#define BANDWIDTH_BOUND_BYTES MIB

/* Returns true if --max-size is large enough to measure bandwidth. If not, the fit keeps the daemon's
 * values for it. */
bool fit_measures_bandwidth(const struct session *session);

/* Measures, and sets `session->tuning`. Returns the typical ratio between a prediction and its
 * measurement. */
double fit_tuning(struct session *session);
