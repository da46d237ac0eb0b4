/* A node's part in a tune. It serves one tune leader at a time, from enlistment until it is dismissed or
 * loses the tune leader's node, and answers the enlistment and each trial with a report. */
#pragma once

#include "daemon/tune/tuner.h"

void tune_agent_enlist(struct tuner *tuner, uint32_t tune_leader, uint64_t tune);
/* May take `*notice`. */
void tune_agent_take_trial(struct tuner *tuner, Pb__Notice **notice);
void tune_agent_dismiss(struct tuner *tuner, uint64_t tune);
void tune_agent_lose_node(struct tuner *tuner, uint32_t node);

/* For a daemon that stops. */
void tune_agent_stop(struct tuner *tuner);
