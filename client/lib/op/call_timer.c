/* Times a rank's calls, for its statistics and its trace ring. */
#include "client/lib/op/call_timer.h"

void call_timer_stop(struct call_timer call_timer, struct sampler *sampler, const struct group_shm *shm,
                     uint32_t member, struct trace_ring_entry entry)
{
    struct member_area *area = shm_member_area(shm, member);
    entry.began = call_timer.started;
    entry.ended = clock_now();

    const int64_t latency = entry.ended - entry.began;
    unsigned bucket = 0;
    while (bucket + 1 < LATENCY_BUCKETS && latency > latency_bound(bucket))
        bucket++;
    call_stats_add(&area->call_stats.latencies[bucket], call_timer.weight);
    call_stats_add(&area->call_stats.latency_sum, call_timer.weight * (uint64_t)latency);

    sampler->traced = shm_is_traced(shm, entry.ended);
    if (sampler->traced)
        trace_ring_write(&area->trace_ring, entry);
}
