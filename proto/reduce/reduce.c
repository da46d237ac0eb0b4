/* Chooses a kernel and runs it in a known floating-point environment. */
#include "proto/reduce/reduce.h"

#include <stdatomic.h>
#include <string.h>

extern const struct kernel_set kernels_portable, kernels_avx2, kernels_avx512, kernels_scalar;

/* <fenv.h> would do this, but it needs libm and costs more than a small call does. */
#if defined(__x86_64__)
#include <xmmintrin.h>

#define MODES_DEFAULT 0x1f80U /* round to nearest, keep subnormals, trap nothing */
#define MODES_MASK 0xffc0U
#define modes_get _mm_getcsr
#define modes_set _mm_setcsr

/* The x87 unit has its own control word. Its exception flags are restored too, because a flag raised here
 * would trap in a caller that has unmasked it. */
#define X87_DEFAULT 0x37f

static void run_long_double(const struct reduction *reduction, void *out, const void *const *sources,
                            size_t source_count, size_t count)
{
    uint16_t modes;
    uint32_t environment[7];

    __asm__ volatile("fnstcw %0" : "=m"(modes));
    if (modes != X87_DEFAULT)
        __asm__ volatile("fnstenv %0; fldcw %1"
                         : "=m"(environment)
                         : "m"((uint16_t){X87_DEFAULT})
                         : "memory");
    reduction->kernel(reduction, out, sources, source_count, count);
    if (modes != X87_DEFAULT)
        __asm__ volatile("fldenv %0" : : "m"(environment) : "memory");
}
#elif defined(__aarch64__)
#define MODES_DEFAULT 0U
#define MODES_MASK 0xffffffffU
#define modes_get __builtin_aarch64_get_fpcr
#define modes_set __builtin_aarch64_set_fpcr
#define run_long_double(reduction, ...) (reduction)->kernel(reduction, __VA_ARGS__)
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

static bool takes_inputs(enum stage stage)
{
    return stage == STAGE_WHOLE || stage == STAGE_COLLECT;
}

static bool gives_result(enum stage stage)
{
    return stage == STAGE_WHOLE || stage == STAGE_FINISH;
}

/* The inputs are scaled down by a power of two, which is exact, so that no sum of them overflows. */
static struct reduction short_average(const struct kernel_set *set, enum type type, enum stage stage,
                                      struct mean mean)
{
    float scale = 1;
    while ((float)mean.ranks * scale > 1)
        scale /= 2;

    kernel *const kernels[] = {
        [STAGE_WHOLE] = set->whole[type][OP_AVG],
        [STAGE_COLLECT] = set->widen[type],
        [STAGE_COMBINE] = set->whole[TYPE_FLOAT32][OP_SUM],
        [STAGE_FINISH] = set->narrow[type],
    };
    return (struct reduction){
        .kernel = kernels[stage],
        .in_size = takes_inputs(stage) ? 2 : 4,
        .out_size = gives_result(stage) ? 2 : 4,
        .scale = scale,
        .divisor = (double)mean.terms * scale,
    };
}

static kernel *kernel_of(const struct kernel_set *set, enum type type, enum op op, enum stage stage,
                         bool before)
{
    if (!set->whole[type][op])
        set = &kernels_scalar;
    if (op == OP_AVG && before && takes_inputs(stage))
        return set->shares[type];
    if (op == OP_AVG && (before || !gives_result(stage)))
        op = OP_SUM;
    return set->whole[type][op];
}

struct reduction reduction_of(const struct kernel_set *set, enum type type, enum op op, enum stage stage,
                              struct mean mean)
{
    static const enum type parts[TYPE_COUNT] = {
        [TYPE_COMPLEX64] = TYPE_FLOAT32,
        [TYPE_COMPLEX128] = TYPE_FLOAT64,
        [TYPE_COMPLEX_LONG_DOUBLE] = TYPE_LONG_DOUBLE,
    };
    if (op == OP_AVG && set->widen[type])
        return short_average(set, type, stage, mean);

    const bool by_parts = parts[type] && op != OP_PROD;
    return (struct reduction){
        .kernel = kernel_of(set, by_parts ? parts[type] : type, op, stage, mean.before),
        .in_size = types[type].size,
        .out_size = types[type].size,
        .divisor = mean.terms,
        .by_parts = by_parts,
        .long_double =
            type == TYPE_LONG_DOUBLE || type == TYPE_COMPLEX_LONG_DOUBLE || type == TYPE_LONG_DOUBLE_INT,
    };
}

static void copy_kernel(const struct reduction *reduction, void *out, const void *const *sources,
                        UNUSED size_t source_count, size_t count)
{
    if (out != sources[0])
        memcpy(out, sources[0], count * reduction->in_size);
}

struct reduction reduction_copy(enum type type)
{
    return (struct reduction){copy_kernel, .in_size = types[type].size, .out_size = types[type].size};
}

void reduce(const struct reduction *reduction, void *out, const void *const *sources, size_t source_count,
            size_t count)
{
    const unsigned modes = modes_get();
    const bool unusual = (modes & MODES_MASK) != MODES_DEFAULT;

    if (unusual)
        modes_set(MODES_DEFAULT);
    if (reduction->long_double)
        run_long_double(reduction, out, sources, source_count, count << reduction->by_parts);
    else
        reduction->kernel(reduction, out, sources, source_count, count << reduction->by_parts);
    if (unusual)
        modes_set(modes);
}
