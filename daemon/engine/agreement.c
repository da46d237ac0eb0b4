/* The exchange by which a group's nodes compare a call's signatures. */
#include "daemon/engine/agreement.h"

#include <errno.h>
#include <sys/mman.h>

#include "daemon/algorithms/choice.h"

static size_t measure_ballot(const void *span)
{
    return sizeof(struct ballot) + ((const struct ballot *)span)->bytes;
}

/* An agreed verdict includes this node's own, so the payloads are of the call that `members` describes. */
static void merge_ballots(const struct contents *contents, void *out, const void **sources, uint32_t count,
                          UNUSED size_t bytes)
{
    const struct agreement *agreement = CONTAINER_OF(contents, const struct agreement, contents);
    const struct members *members = agreement->members;
    struct verdict verdict = {0};
    uint32_t payloads = 0;

    for (uint32_t i = 0; i < count; i++) {
        const struct ballot *ballot = sources[i];
        verdict_merge(&verdict, &ballot->verdict);
        if (ballot->bytes)
            sources[payloads++] = ballot->payload;
    }

    struct ballot *merged = out;
    merged->verdict = verdict;
    merged->bytes = 0;
    if (!payloads || !verdict_agreed(&verdict) || !agreement_carries(agreement, &members->call))
        return;

    /* A bcast's payloads are all the root's, and copying takes the first. */
    const struct reduction *reduction =
        members->combine.kernel ? &members->combine : &members->call.reduction;
    reduce(reduction, merged->payload, sources, payloads, members->call.signature.count);
    merged->bytes = local_partial_bytes(&members->call);
}

int agreement_open(struct agreement *agreement, struct wire *wire, const struct members *members,
                   const Pb__Tuning *tuning)
{
    agreement->contents = (struct contents){merge_ballots, measure_ballot};
    agreement->members = members;
    agreement->payload_bytes_max = (16 * KIB);

    const struct shape shape = {
        .size = wire->size,
        .self = wire->self,
        .radix = agreement_radix(tuning, wire->size),
        .count = 1,
        .element_bytes = roundup(sizeof(struct ballot) + (16 * KIB), 64),
    };
    int r = schedule_build(&agreement->schedule, allreduce_knomial.build, &shape);
    if (r < 0)
        return r;

    /* Mapped, so that a group of small calls pays only for the pages that it touches. */
    const size_t run_bytes = shape.element_bytes + agreement->schedule.scratch_bytes;
    uint8_t *memory = mmap(NULL, 2 * run_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return -errno;
    agreement->memory = memory;
    agreement->memory_bytes = 2 * run_bytes;

    for (size_t i = 0; i < 2 && r == 0; i++, memory += run_bytes) {
        agreement->runs[i] =
            (struct run){wire, &agreement->contents, .buffers = {memory, NULL, memory + shape.element_bytes}};
        r = run_reserve(&agreement->runs[i], &agreement->schedule);
    }
    return r;
}

void agreement_close(struct agreement *agreement)
{
    run_clear(&agreement->runs[0]);
    run_clear(&agreement->runs[1]);
    schedule_clear(&agreement->schedule);
    if (agreement->memory)
        munmap(agreement->memory, agreement->memory_bytes);
}

struct run *agreement_run(struct agreement *agreement, uint64_t call)
{
    struct run *run = &agreement->runs[call % 2];
    run_open(run, &agreement->schedule, call, SEGMENT_AGREEMENT);
    return run;
}

struct ballot *agreement_ballot(struct agreement *agreement, uint64_t call)
{
    return (struct ballot *)agreement_run(agreement, call)->buffers[BUFFER_DATA];
}
