/* A node's part in a tune. It serves one coach at a time, from enlistment until it is dismissed or loses the
 * coach's node, and answers the enlistment and each drill with a report. */
#pragma once

#include "daemon/tune/tuner.h"

void recruit_enlist(struct tuner *tuner, uint32_t coach, uint64_t tune);
/* May take `*notice`. */
void recruit_take_drill(struct tuner *tuner, Pb__Notice **notice);
void recruit_dismiss(struct tuner *tuner, uint64_t tune);
void recruit_lose_node(struct tuner *tuner, uint32_t node);

/* For a daemon that stops. */
void recruit_stop(struct tuner *tuner);
