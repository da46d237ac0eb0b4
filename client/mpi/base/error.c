/* Turns colld's error messages into MPI error codes. */
#include "client/mpi/base/error.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "client/mpi/base/wrap.h"
#include "proto/base/utf8.h"

/* MPI never frees a code, so each class reuses a fixed set of codes in rotation. */
struct ring {
    _Atomic int class; /* set last, since MPI_Error_class reads it under MPI's lock and so without ours */
    int added_class;
    unsigned used;
    int codes[64];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ring rings[16]; /* more than the classes that the shim raises */

#ifdef MPICH
/* MPICH 4.0 shows another error's text for a code that was added to a standard class. So the codes have
 * classes of the shim's own, which MPI_Error_class turns back into the standard ones. */
static int add_class(int class)
{
    PMPI_Add_error_class(&class);
    return class;
}

WRAP(Error_class, (int errorcode, int *errorclass), (errorcode, errorclass))
{
    const int code = REAL(Error_class)(errorcode, errorclass);
    if (code != MPI_SUCCESS)
        return code;

    for (const struct ring *ring = rings; ring->class; ring++)
        if (ring->added_class == *errorclass)
            *errorclass = ring->class;
    return code;
}
#else
static int add_class(int class)
{
    return class;
}
#endif

static int next_code(int class, const char *text)
{
    struct ring *ring = rings;
    while (ring->class && ring->class != class)
        ring++;
    if (!ring->class) {
        ring->added_class = add_class(class);
        ring->class = class;
    }

    int *code = &ring->codes[ring->used++ % LENGTH(ring->codes)];
    if (!*code && PMPI_Add_error_code(ring->added_class, code) != MPI_SUCCESS)
        return class;
    PMPI_Add_error_string(*code, text);
    return *code;
}

int error_new(int class, const char *format, ...)
{
    char text[MPI_MAX_ERROR_STRING + 1];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    text[utf8_prefix(text, MPI_MAX_ERROR_STRING - 2)] = '\0';

    pthread_mutex_lock(&lock);
    const int code = next_code(class, text);
    pthread_mutex_unlock(&lock);
    return code;
}

int error_out_of_memory(void)
{
    return error_new(MPI_ERR_NO_MEM, "colld's MPI shim is out of memory");
}

int error_of_status(colld_status status, const char *text)
{
    if (status == COLLD_OK)
        return MPI_SUCCESS;
    const int class = status == COLLD_ERR_MISMATCH   ? MPI_ERR_NOT_SAME
                      : status == COLLD_ERR_ARGUMENT ? MPI_ERR_BUFFER
                                                     : MPI_ERR_OTHER;
    return error_new(class, "%s", text);
}

/* Prints the error first, because the fatal handler's own output is often lost when the launcher kills the
 * job. */
static void print_if_fatal(MPI_Comm comm, int code)
{
    MPI_Errhandler handler;
    char text[MPI_MAX_ERROR_STRING];

    if (PMPI_Comm_get_errhandler(comm, &handler) != MPI_SUCCESS)
        return;
    if (handler == MPI_ERRORS_ARE_FATAL && PMPI_Error_string(code, text, &(int){0}) == MPI_SUCCESS)
        fprintf(stderr, "colld: error: %s\n", text);
    PMPI_Errhandler_free(&handler);
}

int error_raise(MPI_Comm comm, int code)
{
    if (code != MPI_SUCCESS) {
        print_if_fatal(comm, code);
        PMPI_Comm_call_errhandler(comm, code);
    }
    return code;
}
