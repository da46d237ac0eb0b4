/* Wraps the reductions of MPICH's mpi_f08, for the sake of array sections.
 *
 * That binding turns a section into a derived type. A reduction has one type for both its buffers, and the
 * binding passes only the receive buffer's. That is right if the two have the same layout. Otherwise a
 * blocking call gets contiguous copies here, and any other call is refused. */
#include <dlfcn.h>
#include <string.h>

#include "client/mpi/base/arithmetic.h"
#include "client/mpi/base/error.h"
#include "client/mpi/base/wrap.h"
#include "client/mpi/offload/job.h"
#include "client/mpi/offload/offload.h"

#define DIMENSIONS_MAX 15
/* The most that a function has after its two buffers. Reading more than were passed is harmless. */
#define OTHER_ARGUMENTS 8

/* Its address is mpi_f08's MPI_IN_PLACE. Not every MPICH declares it. */
extern int MPIR_F08_MPI_IN_PLACE __attribute__((weak)); /* NOLINT(readability-redundant-declaration) */

/* An array as GNU Fortran 8 and later pass it. Only `rank` of the dimensions exist. */
struct array {
    uint8_t *start;
    ptrdiff_t offset;
    size_t element_bytes;
    int version;
    int8_t rank, type;
    int16_t attribute;
    ptrdiff_t span; /* the bytes that a stride of 1 stands for */
    struct dimension {
        ptrdiff_t stride, lower, upper;
    } dimensions[DIMENSIONS_MAX];
};

typedef void binding(const struct array *, const struct array *, void *, void *, void *, void *, void *,
                     void *, void *, void *);

/* One of the wrapped functions. */
struct form {
    const char *name;
    enum collective collective;
    int request_arguments; /* between the communicator and the error code */
    binding *_Atomic original;
    atomic_bool is_gnu;
};

static ptrdiff_t extent_of(const struct array *array, int dimension)
{
    return array->dimensions[dimension].upper - array->dimensions[dimension].lower + 1;
}

/* Returns the number of elements, or 0 for an array that is contiguous or of assumed size. */
static size_t section_elements(const struct array *array)
{
    ptrdiff_t elements = 1;
    bool has_gaps = false;

    for (int i = 0; i < array->rank && elements > 0; i++) {
        has_gaps |= extent_of(array, i) > 1 &&
                    array->dimensions[i].stride * array->span != elements * (ptrdiff_t)array->element_bytes;
        elements *= extent_of(array, i);
    }
    return has_gaps && elements > 0 ? (size_t)elements : 0;
}

/* MPICH 4.0 describes some sections of more dimensions wrongly. */
static bool are_like_vectors(const struct array *a, const struct array *b)
{
    return a->rank == 1 && b->rank == 1 && a->element_bytes == b->element_bytes &&
           extent_of(a, 0) == extent_of(b, 0) &&
           a->dimensions[0].stride * a->span == b->dimensions[0].stride * b->span;
}

static void copy_section(const struct array *section, uint8_t *packed, bool packing)
{
    for (size_t index = 0, count = section_elements(section); index < count;
         index++, packed += section->element_bytes) {
        uint8_t *element = section->start;
        for (ptrdiff_t i = 0, rest = (ptrdiff_t)index; i < section->rank;
             rest /= extent_of(section, (int)i++))
            element += rest % extent_of(section, (int)i) * section->dimensions[i].stride * section->span;
        memcpy(packing ? packed : element, packing ? element : packed, section->element_bytes);
    }
}

/* Returns the array itself if it is contiguous, and otherwise `copy`, whose `start` the caller frees. Returns
 * NULL if out of memory. */
static const struct array *make_contiguous(const struct array *array, struct array *copy)
{
    const size_t count = section_elements(array);
    if (!count)
        return array;

    *copy = (struct array){calloc(count, array->element_bytes),
                           -1,
                           array->element_bytes,
                           array->version,
                           1,
                           array->type,
                           array->attribute,
                           (ptrdiff_t)array->element_bytes,
                           {{1, 1, (ptrdiff_t)count}}};
    if (copy->start)
        copy_section(array, copy->start, true);
    return copy->start ? copy : NULL;
}

static void pass_on(const struct form *form, const struct array *send, const struct array *receive,
                    void *const *others)
{
    form->original(send, receive, others[0], others[1], others[2], others[3], others[4], others[5], others[6],
                   others[7]);
}

/* `others` has the count, type, op, any root, communicator, any info and request, and optional error code.
 * The initialization of a persistent call is MPI's own collective, which colld cannot fail on the other
 * ranks. */
static void refuse(const struct form *form, void *const *others, int code)
{
    void *const *rest = others + 3 + (form->collective == COLLECTIVE_REDUCE);
    const MPI_Comm comm = PMPI_Comm_f2c(*(MPI_Fint *)*rest);
    MPI_Fint *error = rest[1 + form->request_arguments];

    if (form->request_arguments < 2)
        offload_forfeit(comm);
    if (form->request_arguments)
        *(MPI_Fint *)rest[form->request_arguments] = PMPI_Request_c2f(MPI_REQUEST_NULL);
    error_raise(comm, code);
    if (error)
        *error = code;
}

static void run_on_copies(const struct form *form, const struct array *send, const struct array *receive,
                          void *const *others)
{
    struct array copies[SIDES] = {0};
    const struct array *input = make_contiguous(send, &copies[INPUT]),
                       *output = make_contiguous(receive, &copies[OUTPUT]);

    if (input && output) {
        pass_on(form, input, output, others);
        if (output != receive)
            copy_section(receive, output->start, false);
    } else {
        refuse(form, others, error_out_of_memory());
    }
    free(copies[INPUT].start);
    free(copies[OUTPUT].start);
}

static bool is_in_place(const struct array *send)
{
    return send->start == (uint8_t *)&MPIR_F08_MPI_IN_PLACE;
}

/* A program such as Python may have loaded the binding with RTLD_LOCAL. The caller's library then has it. */
static void find_original(struct form *form, const void *caller)
{
    void *original = dlsym(RTLD_NEXT, form->name);
    Dl_info library;

    if (!original)
        original = wrap_find_in(dladdr(caller, &library) ? library.dli_fname : NULL, form->name);
    form->is_gnu = wrap_links_to(original, "libgfortran.so.5");
    form->original = (binding *)original;
}

static void reduce(struct form *form, const void *caller, const struct array *send,
                   const struct array *receive, void *const *others)
{
    if (!form->original)
        find_original(form, caller);

    /* Another compiler's arrays cannot be read. Its derived types are left to MPICH, which refuses them. */
    arithmetic_refuses_derived = !form->is_gnu;
    const bool has_sections =
        form->is_gnu && job.offloads && (section_elements(send) || section_elements(receive));
    if (has_sections && !form->request_arguments)
        run_on_copies(form, send, receive, others);
    else if (!has_sections || (!collectives[form->collective].sides[INPUT].per_rank &&
                               are_like_vectors(is_in_place(send) ? receive : send, receive)))
        pass_on(form, send, receive, others);
    else
        refuse(form, others,
               error_new(
                   MPI_ERR_BUFFER,
                   "%s: rank %d passed an array section that MPICH can take only in a blocking call; pass a "
                   "contiguous array",
                   collective_name(form->collective), job.rank));
    arithmetic_refuses_derived = false;
}

/* clang-format off */
#define FORM(symbol, COLLECTIVE, requests) \
    binding symbol; \
    void symbol(const struct array *send, const struct array *receive, void *a, void *b, void *c, void *d, void *e, \
                void *f, void *g, void *h) \
    { \
        static struct form form = {.name = #symbol, .collective = COLLECTIVE, .request_arguments = (requests)}; \
        reduce(&form, __builtin_return_address(0), send, receive, (void *[OTHER_ARGUMENTS]){a, b, c, d, e, f, g, h}); \
    }
#define BOTH_WIDTHS(stem, ...) FORM(mpi_##stem##_f08ts_, __VA_ARGS__) FORM(mpi_##stem##_f08ts_large_, __VA_ARGS__)
#define REDUCTION(name, COLLECTIVE) \
    BOTH_WIDTHS(name, COLLECTIVE, 0) BOTH_WIDTHS(i##name, COLLECTIVE, 1) BOTH_WIDTHS(name##_init, COLLECTIVE, 2)

REDUCTION(allreduce, COLLECTIVE_ALLREDUCE)
REDUCTION(reduce, COLLECTIVE_REDUCE)
REDUCTION(scan, COLLECTIVE_SCAN)
REDUCTION(exscan, COLLECTIVE_EXSCAN)
REDUCTION(reduce_scatter_block, COLLECTIVE_REDUCE_SCATTER)
REDUCTION(reduce_scatter, COLLECTIVE_REDUCE_SCATTERV)
/* clang-format on */
