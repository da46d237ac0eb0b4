/* Element-wise reduction of many sources in one pass. */
#pragma once

#include "proto/reduce/types.h"

/* Ranks supply inputs, nodes exchange partial results, and ranks receive results. Only AVG treats the
 * three differently. */
enum stage {
    STAGE_WHOLE, /* inputs to a result */
    STAGE_COLLECT, /* inputs to a partial */
    STAGE_COMBINE, /* partials to a partial */
    STAGE_FINISH, /* partials to a result */
};

struct reduction;

typedef void kernel(const struct reduction *reduction, void *out, const void *const *sources,
                    size_t source_count, size_t count);

struct reduction {
    kernel *kernel;
    uint32_t in_size, out_size; /* bytes per element */
    float scale; /* of the inputs to a 16-bit AVG */
    double divisor; /* of the sum in an AVG, or of each input */
    bool by_parts; /* the kernel takes a complex element as two real ones */
    bool long_double;
};

/* One build of the kernels. All give the same bits. */
struct kernel_set {
    const char *name;
    kernel *whole[TYPE_COUNT][OP_COUNT];
    kernel *shares[TYPE_COUNT]; /* divides each input, and adds them */
    /* The halves of a 16-bit AVG, whose partials are float32. */
    kernel *widen[TYPE_COUNT], *narrow[TYPE_COUNT];
};

#define KERNEL_SETS_MAX 3

/* Lists the sets that this CPU can run, fastest first, and returns their number. */
size_t kernel_sets(const struct kernel_set *sets[KERNEL_SETS_MAX]);

/* Returns the fastest set that this CPU can run. Any thread may call it. */
const struct kernel_set *kernel_set_fastest(void);

/* How an AVG divides. */
struct mean {
    uint32_t ranks; /* in the group */
    uint32_t terms; /* in this result; fewer than `ranks` in a scan */
    bool before; /* divide each input by `ranks`, rather than the sum; then `terms` must equal `ranks` */
};

/* Selects the kernel for one stage of a reduction. `op` must be valid for `type`. */
struct reduction reduction_of(const struct kernel_set *set, enum type type, enum op op, enum stage stage,
                              struct mean mean);

/* Returns a reduction that copies its one source, for collectives that only move data. */
struct reduction reduction_copy(enum type type);

/* Combines the sources from first to last, in the default floating-point environment whatever the
 * caller's. `out` may be one of the sources, and nothing need be aligned. */
void reduce(const struct reduction *reduction, void *out, const void *const *sources, size_t source_count,
            size_t count);
