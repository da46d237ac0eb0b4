/* Replies to "collctl algorithms". */
#include "daemon/tune/algorithm_list.h"

#include "daemon/algorithms/algorithms.h"

static size_t count_rows(void)
{
    size_t count = 0;
    for (const struct algorithm *const *algorithm = algorithms; *algorithm; algorithm++)
        count += (size_t)__builtin_popcount((*algorithm)->collectives);
    return count;
}

static void describe(enum collective collective, const struct algorithm *algorithm, Pb__AlgorithmInfo *info)
{
    info->collective = (char *)collective_name(collective);
    info->algorithm = (char *)algorithm->name;
    info->uses_radix = (algorithm->traits & TRAIT_RADIX) != 0;
    info->uses_window = (algorithm->traits & TRAIT_WINDOW) != 0;
    info->rule_only = (algorithm->traits & TRAIT_ONE_SIDED) != 0;
    info->summary = (char *)algorithm->summary;
}

void answer_algorithms(struct client *client, const Pb__Request *request)
{
    CLEANUP(free)
    Pb__AlgorithmInfo **infos = message_array_new(&pb__algorithm_info__descriptor, count_rows());
    if (!infos)
        return client_refuse_for_memory(client, request->id);

    Pb__AlgorithmList list = {PB_BASE(algorithm_list), .algorithms = infos};
    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++) {
        const bool wanted = request->algorithms->collectives >> collective & 1;
        for (const struct algorithm *const *algorithm = algorithms; wanted && *algorithm; algorithm++)
            if (algorithm_serves(*algorithm, collective))
                describe(collective, *algorithm, infos[list.n_algorithms++]);
    }

    client_reply(client, request->id, REPLY(ALGORITHMS, .algorithms = &list), -1);
}
