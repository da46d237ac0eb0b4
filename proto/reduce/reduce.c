/* Chooses a kernel and runs it in a known floating-point environment. */
#include "proto/reduce/reduce.h"

#include <stdatomic.h>
#include <string.h>

extern const struct kernel_set kernels_portable, kernels_avx2, kernels_avx512;

/* <fenv.h> would do this, but it needs libm and costs more than a small call does. */
#if defined(__x86_64__)
#include <xmmintrin.h>

#define MODES_DEFAULT 0x1f80U /* round to nearest, keep subnormals, trap nothing */
#define MODES_MASK 0xffc0U
#define modes_get _mm_getcsr
#define modes_set _mm_setcsr
#elif defined(__aarch64__)
#define MODES_DEFAULT 0U
#define MODES_MASK 0xffffffffU
#define modes_get __builtin_aarch64_get_fpcr
#define modes_set __builtin_aarch64_set_fpcr
#else
#error "colld runs on x86-64 and aarch64"
#endif

size_t kernel_sets(const struct kernel_set *sets[KERNEL_SETS_MAX])
{
    size_t count = 0;
#if defined(__x86_64__)
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        sets[count++] = &kernels_avx512;
    /* Every CPU with AVX2 and FMA has F16C too, which not every compiler can ask about. */
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        sets[count++] = &kernels_avx2;
#endif
    sets[count++] = &kernels_portable;
    return count;
}

const struct kernel_set *kernel_set_fastest(void)
{
    static const struct kernel_set *_Atomic cached;

    const struct kernel_set *fastest = atomic_load_explicit(&cached, memory_order_relaxed);
    if (!fastest) {
        const struct kernel_set *sets[KERNEL_SETS_MAX];
        kernel_sets(sets);
        cached = fastest = sets[0];
    }
    return fastest;
}

/* The inputs are scaled down by a power of two, which is exact, so that no sum of them overflows. */
static struct reduction short_average(const struct kernel_set *set, enum type type, enum stage stage,
                                      struct mean mean)
{
    float scale = 1;
    while ((float)mean.ranks * scale > 1)
        scale /= 2;

    const double divisor = (double)mean.terms * scale;
    const struct reduction stages[] = {
        [STAGE_WHOLE] = {set->whole[type][OP_AVG], 2, 2, scale, divisor},
        [STAGE_COLLECT] = {set->widen[type], 2, 4, scale, divisor},
        [STAGE_COMBINE] = {set->whole[TYPE_FLOAT32][OP_SUM], 4, 4, scale, divisor},
        [STAGE_FINISH] = {set->narrow[type], 4, 2, scale, divisor},
    };
    return stages[stage];
}

struct reduction reduction_of(const struct kernel_set *set, enum type type, enum op op, enum stage stage,
                              struct mean mean)
{
    if (op == OP_AVG && set->widen[type])
        return short_average(set, type, stage, mean);
    if (op == OP_AVG && (stage == STAGE_COLLECT || stage == STAGE_COMBINE))
        op = OP_SUM;
    return (struct reduction){set->whole[type][op], types[type].size, types[type].size, 1, mean.terms};
}

static void copy_kernel(const struct reduction *reduction, void *out, const void *const *sources,
                        UNUSED size_t source_count, size_t count)
{
    if (out != sources[0])
        memcpy(out, sources[0], count * reduction->in_size);
}

struct reduction reduction_copy(enum type type)
{
    return (struct reduction){copy_kernel, types[type].size, types[type].size, 1, 1};
}

void reduce(const struct reduction *reduction, void *out, const void *const *sources, size_t source_count,
            size_t count)
{
    const unsigned modes = modes_get();
    const bool unusual = (modes & MODES_MASK) != MODES_DEFAULT;

    if (unusual)
        modes_set(MODES_DEFAULT);
    reduction->kernel(reduction, out, sources, source_count, count);
    if (unusual)
        modes_set(modes);
}
