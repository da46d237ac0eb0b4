/* Carries a small call's data in the payload of its agreement. */
#pragma once

#include "daemon/engine/local/layout_ops.h"
#include "daemon/engine/op/agreement.h"

/* Lays `segment` out for the whole of the current call. Returns the capacity that its exchange needs. */
size_t piggyback_measure(const struct members *members, struct segment *segment);

/* Sets how the exchange merges the nodes' payloads, and which nodes need the result. */
void piggyback_prepare(const struct members *members, struct exchange *exchange);

/* Packs the members' inputs into the exchange's payload, and sets how payloads are merged. Returns false if
 * it must wait for a member. */
bool piggyback_pack(struct members *members, struct segment *segment, struct exchange *exchange);

/* Delivers the members' results from a finished exchange. `segment` must have been measured for the call. */
void piggyback_unpack(struct members *members, struct segment *segment, const struct exchange *exchange);
