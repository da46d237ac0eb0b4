/* Times a rank's calls, for its ledger and its diary. */
#include "client/lib/op/stopwatch.h"

void stopwatch_stop(struct stopwatch stopwatch, struct sampler *sampler, const struct board *board,
                    uint32_t member, struct diary_entry entry)
{
    struct seat *seat = board_seat(board, member);
    entry.began = stopwatch.started;
    entry.ended = clock_now();

    const int64_t latency = entry.ended - entry.began;
    unsigned bucket = 0;
    while (bucket + 1 < LATENCY_BUCKETS && latency > latency_bound(bucket))
        bucket++;
    ledger_add(&seat->ledger.latencies[bucket], stopwatch.weight);
    ledger_add(&seat->ledger.latency_sum, stopwatch.weight * (uint64_t)latency);

    sampler->traced = board_is_traced(board, entry.ended);
    if (sampler->traced)
        diary_write(&seat->diary, entry);
}
