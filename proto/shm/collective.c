/* The table of collectives. */
#include "proto/shm/collective.h"

#include <strings.h>

/* clang-format off */
#define ONE(who) {WHO_##who, false}
#define EACH(who) {WHO_##who, true}

const struct collective_info collectives[COLLECTIVE_COUNT] = {
    [COLLECTIVE_BARRIER] = {"barrier", .family = FAMILY_VECTOR},
    [COLLECTIVE_FANIN] = {"fanin", .family = FAMILY_VECTOR},
    [COLLECTIVE_FANOUT] = {"fanout", .family = FAMILY_VECTOR},
    [COLLECTIVE_BCAST] = {"bcast", FAMILY_VECTOR, .sides = {ONE(ROOT), ONE(BUT_ROOT)}},
    [COLLECTIVE_ALLREDUCE] = {"allreduce", FAMILY_VECTOR, {ONE(ALL), ONE(ALL)}, .reduces = true},
    [COLLECTIVE_REDUCE] = {"reduce", FAMILY_VECTOR, {ONE(ALL), ONE(ROOT)}, .reduces = true},
    [COLLECTIVE_SCAN] = {"scan", FAMILY_SCAN, {ONE(ALL), ONE(ALL)}, .reduces = true},
    [COLLECTIVE_EXSCAN] = {"exscan", FAMILY_SCAN, {ONE(ALL), ONE(BUT_ROOT)}, .reduces = true},
    [COLLECTIVE_REDUCE_SCATTER] = {"reduce_scatter", FAMILY_GATHER, {EACH(ALL), ONE(ALL)}, .reduces = true},
    [COLLECTIVE_REDUCE_SCATTERV] = {"reduce_scatterv", FAMILY_GATHER, {EACH(ALL), ONE(ALL)}, .reduces = true,
                                    .varied = true},
    [COLLECTIVE_ALLGATHER] = {"allgather", FAMILY_GATHER, .sides = {ONE(ALL), EACH(ALL)}},
    [COLLECTIVE_ALLGATHERV] = {"allgatherv", FAMILY_GATHER, {ONE(ALL), EACH(ALL)}, .varied = true},
    [COLLECTIVE_GATHER] = {"gather", FAMILY_GATHER, .sides = {ONE(ALL), EACH(ROOT)}},
    [COLLECTIVE_GATHERV] = {"gatherv", FAMILY_GATHER, {ONE(ALL), EACH(ROOT)}, .varied = true},
    [COLLECTIVE_SCATTER] = {"scatter", FAMILY_GATHER, .sides = {EACH(ROOT), ONE(ALL)}},
    [COLLECTIVE_SCATTERV] = {"scatterv", FAMILY_GATHER, {EACH(ROOT), ONE(ALL)}, .varied = true},
    [COLLECTIVE_ALLTOALL] = {"alltoall", FAMILY_ALLTOALL, .sides = {EACH(ALL), EACH(ALL)}},
    [COLLECTIVE_ALLTOALLV] = {"alltoallv", FAMILY_ALLTOALL, {EACH(ALL), EACH(ALL)}, .varied = true},
};
/* clang-format on */

const char *collective_name(unsigned collective)
{
    return collective < COLLECTIVE_COUNT ? collectives[collective].name : "an unknown collective";
}

enum collective collective_find(const char *name)
{
    enum collective collective = 0;
    while (collective < COLLECTIVE_COUNT && strcasecmp(collectives[collective].name, name) != 0)
        collective++;
    return collective;
}
