/* Estimates each link's bandwidth, and stripes a transfer over rails so that they all finish together.
 *
 * A send completes as soon as the kernel has its bytes. So delivery is measured by the peer's
 * acknowledgements. */
#pragma once

#include "proto/base/base.h"

/* Smaller transfers are not split, and the smallest are not measured either. */
#define STRIPE_BYTES_MIN (32 * KIB)
#define MEASURED_BYTES_MIN (4 * KIB)

/* Initialize it to zeros. */
struct estimator {
    uint64_t sent; /* bytes, ever */
    uint64_t backlog; /* measured bytes that have no acknowledgement yet */
    int64_t busy_since;
    double bytes, nanoseconds; /* decaying sums of bytes delivered and of time with a backlog */
    uint64_t asked, acked; /* total bytes for which acknowledgements were requested, and received */
    uint64_t owed; /* bytes that this end has yet to give an acknowledgement for */
};

/* Adds `bytes` to the backlog. */
void estimator_send(struct estimator *estimator, size_t bytes, int64_t now);

/* Removes delivered bytes from the backlog, and updates the bandwidth estimate. */
void estimator_deliver(struct estimator *estimator, size_t bytes, int64_t now);

/* Forgets the bytes in flight, after the link has closed. Keeps the bandwidth estimate. */
void estimator_restart(struct estimator *estimator);

/* Returns the estimate in bytes per second, or 0 before the first delivery. */
double estimator_bandwidth(const struct estimator *estimator);

/* Divides `bytes` among `count` rails, and writes each rail's part to `shares`. A rail gets nothing if its
 * backlog would outlast the others' parts. */
void estimators_stripe(const struct estimator *const *estimators, uint32_t count, size_t bytes,
                       size_t *shares);

/* Returns how much of `bytes` may be sent on these rails now. The backlog is limited to some tens of
 * milliseconds, so that it neither overflows a queue nor delays a heartbeat. */
size_t estimators_allow(const struct estimator *const *estimators, uint32_t count, size_t bytes);
