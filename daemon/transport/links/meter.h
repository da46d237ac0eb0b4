/* How fast a link delivers, and how a transfer is shared among rails so that all finish it together.
 *
 * A send is done as soon as the kernel has its bytes, so only the peer's receipts tell of delivery. */
#pragma once

#include "proto/base/base.h"

/* Smaller transfers are not split, and the smallest are not measured either. */
#define STRIPE_BYTES_MIN (32 * KIB)
#define METERED_BYTES_MIN (4 * KIB)

/* Starts as zeros. */
struct meter {
    uint64_t sent; /* bytes, ever */
    uint64_t backlog; /* metered bytes that have no receipt yet */
    int64_t busy_since;
    double bytes, nanoseconds; /* delivered while there was a backlog, with the past fading */
    uint64_t asked, receipted; /* bytes that a receipt has been asked for and has come for, ever */
    uint64_t owed; /* bytes that this end has yet to give a receipt for */
};

void meter_send(struct meter *meter, size_t bytes, int64_t now);
void meter_deliver(struct meter *meter, size_t bytes, int64_t now);
/* What was on its way has been lost. */
void meter_restart(struct meter *meter);

/* Bytes a second, or 0 before the first receipt. */
double meter_bandwidth(const struct meter *meter);

/* Shares `bytes` among `count` rails. One that has more backlog than the others can catch up with gets none.
 */
void meters_share(const struct meter *const *meters, uint32_t count, size_t bytes, size_t *shares);

/* How much of `bytes` the rails may be given now. A backlog is kept to some tens of milliseconds, so that it
 * neither overflows a queue nor keeps a heartbeat waiting. */
size_t meters_allow(const struct meter *const *meters, uint32_t count, size_t bytes);
