/* What is known of the calls on one communicator. */
#include "daemon/watch/sequence.h"

#include "proto/base/clock.h"

/* The ring grows until it has a block's worth, and then while it holds less than KEEP_TIME of calls. */
#define RUNS_MIN 2
#define RUNS_MAX 65536
#define KEEP_TIME (2 * SECOND)
/* For all of a user's rings. Only half of it is given to those that already have a block's worth. */
#define BYTES_PER_USER (256 * MIB)
/* Neighbouring runs differ unless a hole parts them, so only a faulty client needs this limit. */
#define COMPARISONS_MAX 64

void sequence_free(struct sequence *sequence)
{
    if (!sequence)
        return;
    sequence->account->sequence_bytes -= sequence->charge.amount;
    charge_release(&sequence->charge);
    free(sequence->runs);
    free(sequence);
}

static bool resize(struct sequence *sequence, uint64_t capacity)
{
    struct charge charge = {0};
    struct run *runs = NULL;
    struct account *account = sequence->account;
    const size_t bytes = sizeof(*sequence) + capacity * sizeof(*runs);

    if (account->sequence_bytes + bytes > BYTES_PER_USER / (capacity > BLOCK_CALLS ? 2 : 1))
        return false;
    if (account_charge(account, RESOURCE_MEMORY, bytes, &charge) < 0 ||
        !(runs = calloc(capacity, sizeof(*runs)))) {
        charge_release(&charge);
        return false;
    }

    for (uint64_t index = sequence->oldest; index < sequence->end; index++)
        runs[index & (capacity - 1)] = *sequence_run(sequence, index);
    free(sequence->runs);
    account->sequence_bytes += bytes - sequence->charge.amount;
    charge_release(&sequence->charge);
    sequence->runs = runs;
    sequence->capacity = capacity;
    sequence->charge = charge;
    return true;
}

struct sequence *sequence_new(struct sequence_key key, uint32_t size, struct account *account)
{
    CLEANUP(free) struct sequence *sequence = calloc(1, sizeof(*sequence));
    if (!sequence)
        return NULL;
    sequence->key = key;
    sequence->size = size;
    sequence->account = account;
    return resize(sequence, RUNS_MIN) ? TAKE(sequence) : NULL;
}

static void make_room(struct sequence *sequence)
{
    if (sequence->end - sequence->oldest < sequence->capacity)
        return;

    if (sequence->end % sequence->capacity == 0) {
        const int64_t now = clock_coarse(), lap = now - sequence->lap_began;
        sequence->lap_began = now;
        if ((sequence->capacity < BLOCK_CALLS || (lap < KEEP_TIME && sequence->capacity < RUNS_MAX)) &&
            resize(sequence, 2 * sequence->capacity))
            return;
    }
    sequence->oldest++;
}

static uint64_t last_known(const struct sequence *sequence)
{
    return sequence->end ? sequence_run(sequence, sequence->end - 1)->last : 0;
}

/* Equal neighbours are joined, so that a digest does not depend on how the calls were reported. */
static void append(struct sequence *sequence, struct run run)
{
    run.first = MAX(run.first, last_known(sequence) + 1);
    struct run *previous = sequence->end ? sequence_run(sequence, sequence->end - 1) : NULL;

    if (previous && previous->last + 1 == run.first &&
        signature_equal(&previous->signature, &run.signature)) {
        run.first = previous->first;
        *previous = run;
    } else {
        make_room(sequence);
        *sequence_run(sequence, sequence->end++) = run;
    }
}

uint64_t sequence_find(const struct sequence *sequence, uint64_t call)
{
    uint64_t low = call > last_known(sequence) ? sequence->end : sequence->oldest, high = sequence->end;
    while (low < high) {
        const uint64_t middle = low + (high - low) / 2;
        if (sequence_run(sequence, middle)->last < call)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool compare(const struct sequence *sequence, const struct run *run, struct run versions[2])
{
    const uint64_t start = sequence_find(sequence, run->first),
                   end = MIN(sequence->end, start + COMPARISONS_MAX);

    for (uint64_t index = start; index < end && sequence_run(sequence, index)->first <= run->last; index++) {
        const struct run *known = sequence_run(sequence, index);
        if (signature_equal(&known->signature, &run->signature))
            continue;
        versions[0] = *known;
        versions[1] = *run;
        for (size_t i = 0; i < 2; i++)
            versions[i].first = versions[i].last = MAX(known->first, run->first);
        return false;
    }
    return true;
}

bool sequence_merge(struct sequence *sequence, const struct run *run, struct run versions[2])
{
    if (!run->first || run->first > run->last || run->last > CALL_NUMBER_MAX)
        return true;

    const bool agrees = compare(sequence, run, versions);
    if (run->last > last_known(sequence))
        append(sequence, *run);
    return agrees;
}

/* Hashes the block that begins at `call`, in the run at `index`. Returns the first call that is not known
 * there, or the one after the block. */
static uint64_t hash_block(const struct sequence *sequence, uint64_t index, uint64_t call, uint64_t *digest)
{
    const uint64_t end = call + BLOCK_CALLS;

    for (*digest = 0; call < end && index < sequence->end && sequence_run(sequence, index)->first <= call;
         index++) {
        const struct run *run = sequence_run(sequence, index);
        const uint64_t calls = MIN(run->last + 1, end) - call;
        *digest = record_hash_calls(*digest, &run->signature, calls);
        call += calls;
    }
    return call;
}

bool sequence_next_digests(struct sequence *sequence, struct run *digests)
{
    while ((sequence->digested + 1) * BLOCK_CALLS <= last_known(sequence)) {
        const uint64_t block = sequence->digested, start = block * BLOCK_CALLS + 1;
        const uint64_t index = sequence_find(sequence, start);
        uint64_t digest;

        const uint64_t reached = hash_block(sequence, index, start, &digest);
        if (reached < start + BLOCK_CALLS) {
            const uint64_t after_hole = sequence_run(sequence, sequence_find(sequence, reached))->first;
            sequence->digested = howmany(after_hole - 1, BLOCK_CALLS);
            continue;
        }

        *digests = *sequence_run(sequence, index);
        sequence->digested = MAX(block + 1, digests->last / BLOCK_CALLS);
        digests->first = block + 1;
        digests->last = sequence->digested;
        digests->signature = (struct signature){.count = digest};
        return true;
    }
    return false;
}
