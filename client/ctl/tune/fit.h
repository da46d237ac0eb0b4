/* Finds the figures of [tuning] under which the daemon's model best predicts some measured calls. */
#pragma once

#include "client/ctl/tune/session.h"

/* Sets the session's tuning. Returns the typical factor between a prediction and its measurement. */
double fit_tuning(struct session *session);
