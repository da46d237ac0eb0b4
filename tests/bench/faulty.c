/* Linked between colld-bench and libcolld to spoil the last rank's float32 results, as FAULT says. */
#include <colld.h>
#include <string.h>

#include "proto/base/base.h"

__typeof__(colld_allreduce) __real_colld_allreduce, __wrap_colld_allreduce;
__typeof__(colld_bcast) __real_colld_bcast, __wrap_colld_bcast;

/* Other types carry the benchmark's own figures. */
static bool strikes(const char *fault, const colld_group *group, colld_type type)
{
    const char *chosen = getenv("FAULT");
    return chosen && strcmp(chosen, fault) == 0 && type == COLLD_FLOAT32 &&
           colld_rank(group) == colld_size(group) - 1;
}

static void *elsewhere(void)
{
    static float scratch[MIB];
    return scratch;
}

colld_status __wrap_colld_allreduce(colld_group *group, const void *src, void *dst, size_t count,
                                    colld_type type, colld_op op, colld_request **request)
{
    if (strikes("unwritten", group, type))
        dst = elsewhere();
    const colld_status status = __real_colld_allreduce(group, src, dst, count, type, op, request);

    float *results = dst;
    if (strikes("last_bit", group, type))
        *(unsigned char *)&results[count - 1] ^= 1;
    if (strikes("misplaced", group, type))
        memcpy(results + count / 2, results, count / 2 * sizeof(float));
    return status;
}

colld_status __wrap_colld_bcast(colld_group *group, void *buffer, size_t count, colld_type type, int root,
                                colld_request **request)
{
    return __real_colld_bcast(group, strikes("unwritten", group, type) ? elsewhere() : buffer, count, type,
                              root, request);
}
