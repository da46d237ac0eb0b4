/* The cost model: how long a choice will take, from latency, overhead and bandwidth.
 *
 * It uses only the four operations of IEEE arithmetic, uncontracted, so every node gets the same figures. */
#pragma once

#include "daemon/algorithms/choice.h"

/* Seconds for an agreement that carries `bytes`. */
double model_agreement(const Pb__Tuning *tuning, uint32_t nodes, uint32_t radix, double bytes);

/* Seconds for a call that rides in the agreement. */
double model_riding(const Pb__Tuning *tuning, const struct demand *demand, uint32_t radix);

/* Seconds for a call that does not, after its agreement. */
double model_pipeline(const Pb__Tuning *tuning, const struct demand *demand, const struct choice *choice);

/* The size from which a rendezvous makes up for its round trip. */
uint64_t model_rendezvous(const Pb__Tuning *tuning);

/* The size up to which forwarding a block costs less than a message of its own. */
uint64_t model_forwarded(const Pb__Tuning *tuning, uint32_t nodes, uint32_t radix);
