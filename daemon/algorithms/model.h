/* The cost model: how long a choice will take, from latency, overhead and bandwidth.
 *
 * It uses only the four operations of IEEE arithmetic, uncontracted, so every node gets the same figures. */
#pragma once

#include "daemon/algorithms/choice.h"

/* Seconds for an agreement that carries `bytes`. */
double model_agreement(const Pb__Tuning *tuning, uint32_t nodes, uint32_t radix, double bytes);

/* Of one segment, or of the agreement if the call is piggybacked in that. */
struct cost model_segment(const struct demand *demand, const struct choice *choice);

/* Seconds for a call that is piggybacked, or for one that does not from the end of its agreement. */
double model_call(const Pb__Tuning *tuning, const struct demand *demand, const struct choice *choice);

/* The size from which a rendezvous makes up for its round trip. */
uint64_t model_rendezvous(const Pb__Tuning *tuning);

/* The size up to which forwarding a block costs less than a message of its own. */
uint64_t model_forwarded(const Pb__Tuning *tuning, uint32_t nodes, uint32_t radix);
