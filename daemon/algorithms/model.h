/* The cost model: predicts a call's time from latency, per-message overhead and bandwidth, in the style of
 * LogGP. docs/algorithms.md gives the formulas.
 *
 * It uses only IEEE addition, subtraction, multiplication and division, with no fused operations, so every
 * node computes identical results. */
#pragma once

#include "daemon/algorithms/choice.h"

/* Returns the seconds that an agreement takes with a payload of `bytes`. */
double model_agreement(const Pb__Tuning *tuning, uint32_t nodes, uint32_t radix, double bytes);

/* Returns the cost of one segment, or of the agreement if the call is piggybacked. */
struct cost model_segment(const struct call_size *sizes, const struct choice *choice);

/* Returns the seconds that a call takes. They include the agreement only if the call is piggybacked. */
double model_call(const Pb__Tuning *tuning, const struct call_size *sizes, const struct choice *choice);

/* Returns the message size from which rendezvous is faster than eager, or RENDEZVOUS_NEVER. */
uint64_t model_rendezvous(const Pb__Tuning *tuning);

/* Returns the block size up to which forwarding in Bruck's algorithm costs less than a direct message. */
uint64_t model_forwarded(const Pb__Tuning *tuning, uint32_t nodes, uint32_t radix);
