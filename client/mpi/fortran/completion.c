/* The Wait and Test family, for Open MPI's Fortran, by way of that for C. */
#include "client/mpi/error.h"
#include "client/mpi/fortran/binding.h"
#include "client/mpi/operation.h"

#define STATUS_SIZE (sizeof(MPI_Status) / sizeof(MPI_Fint))

/* A call's requests and statuses in C. */
struct handles {
    int count;
    MPI_Request *requests;
    MPI_Status *statuses;
};

/* Says no if the call is better left to Open MPI, because none of its requests is colld's. */
static bool is_shims(const MPI_Fint *requests, int count)
{
    for (int i = 0; operations_exist() && i < count; i++)
        if (operation_find(PMPI_Request_f2c(requests[i])))
            return true;
    return false;
}

static void handles_cleanup(struct handles *handles)
{
    free(handles->requests);
    free(handles->statuses);
}

static bool convert(struct handles *handles, const MPI_Fint *requests, int count, MPI_Fint *error)
{
    *handles = (struct handles){count, calloc((size_t)count, sizeof(MPI_Request)),
                                calloc((size_t)count, sizeof(MPI_Status))};
    if (!handles->requests || !handles->statuses) {
        *error = error_raise(MPI_COMM_WORLD, error_out_of_memory());
        return false;
    }
    for (int i = 0; i < count; i++)
        handles->requests[i] = PMPI_Request_f2c(requests[i]);
    return true;
}

static void convert_back(const struct handles *handles, MPI_Fint *requests, MPI_Fint *statuses, int completed)
{
    for (int i = 0; i < handles->count; i++)
        if (handles->requests[i] == MPI_REQUEST_NULL)
            requests[i] = PMPI_Request_c2f(MPI_REQUEST_NULL);
    if (statuses == MPI_F_STATUS_IGNORE || statuses == MPI_F_STATUSES_IGNORE)
        return;
    for (int i = 0; i < completed; i++)
        PMPI_Status_c2f(&handles->statuses[i], statuses + (size_t)i * STATUS_SIZE);
}

static void count_from_one(MPI_Fint *indices, int count)
{
    for (int i = 0; i < count; i++)
        indices[i] += indices[i] != MPI_UNDEFINED;
}

FORTRAN(request_get_status, MPI_Fint *request, MPI_Fint *flag, MPI_Fint *status, MPI_Fint *error)
{
    if (!is_shims(request, 1))
        return ORIGINAL(request_get_status)(request, flag, status, error);
    CLEANUP(handles) struct handles c;
    if (!convert(&c, request, 1, error))
        return;
    *error = MPI_Request_get_status(c.requests[0], flag, c.statuses);
    convert_back(&c, request, status, *flag);
}

FORTRAN(test, MPI_Fint *request, MPI_Fint *flag, MPI_Fint *status, MPI_Fint *error)
{
    if (!is_shims(request, 1))
        return ORIGINAL(test)(request, flag, status, error);
    CLEANUP(handles) struct handles c;
    if (!convert(&c, request, 1, error))
        return;
    *error = MPI_Test(c.requests, flag, c.statuses);
    convert_back(&c, request, status, *flag);
}

FORTRAN(wait, MPI_Fint *request, MPI_Fint *status, MPI_Fint *error)
{
    if (!is_shims(request, 1))
        return ORIGINAL(wait)(request, status, error);
    CLEANUP(handles) struct handles c;
    if (!convert(&c, request, 1, error))
        return;
    *error = MPI_Wait(c.requests, c.statuses);
    convert_back(&c, request, status, 1);
}

FORTRAN(testany, MPI_Fint *count, MPI_Fint *requests, MPI_Fint *index, MPI_Fint *flag, MPI_Fint *status,
        MPI_Fint *error)
{
    if (!is_shims(requests, *count))
        return ORIGINAL(testany)(count, requests, index, flag, status, error);
    CLEANUP(handles) struct handles c;
    if (!convert(&c, requests, *count, error))
        return;
    *error = MPI_Testany(*count, c.requests, index, flag, c.statuses);
    count_from_one(index, 1);
    convert_back(&c, requests, status, *flag);
}

FORTRAN(waitany, MPI_Fint *count, MPI_Fint *requests, MPI_Fint *index, MPI_Fint *status, MPI_Fint *error)
{
    if (!is_shims(requests, *count))
        return ORIGINAL(waitany)(count, requests, index, status, error);
    CLEANUP(handles) struct handles c;
    if (!convert(&c, requests, *count, error))
        return;
    *error = MPI_Waitany(*count, c.requests, index, c.statuses);
    count_from_one(index, 1);
    convert_back(&c, requests, status, 1);
}

FORTRAN(testall, MPI_Fint *count, MPI_Fint *requests, MPI_Fint *flag, MPI_Fint *statuses, MPI_Fint *error)
{
    if (!is_shims(requests, *count))
        return ORIGINAL(testall)(count, requests, flag, statuses, error);
    CLEANUP(handles) struct handles c;
    if (!convert(&c, requests, *count, error))
        return;
    *error = MPI_Testall(*count, c.requests, flag, c.statuses);
    convert_back(&c, requests, statuses, *flag || *error != MPI_SUCCESS ? *count : 0);
}

FORTRAN(waitall, MPI_Fint *count, MPI_Fint *requests, MPI_Fint *statuses, MPI_Fint *error)
{
    if (!is_shims(requests, *count))
        return ORIGINAL(waitall)(count, requests, statuses, error);
    CLEANUP(handles) struct handles c;
    if (!convert(&c, requests, *count, error))
        return;
    *error = MPI_Waitall(*count, c.requests, c.statuses);
    convert_back(&c, requests, statuses, *count);
}

FORTRAN(testsome, MPI_Fint *count, MPI_Fint *requests, MPI_Fint *completed, MPI_Fint *indices,
        MPI_Fint *statuses, MPI_Fint *error)
{
    if (!is_shims(requests, *count))
        return ORIGINAL(testsome)(count, requests, completed, indices, statuses, error);
    CLEANUP(handles) struct handles c;
    if (!convert(&c, requests, *count, error))
        return;
    *error = MPI_Testsome(*count, c.requests, completed, indices, c.statuses);
    count_from_one(indices, *completed);
    convert_back(&c, requests, statuses, *completed);
}

FORTRAN(waitsome, MPI_Fint *count, MPI_Fint *requests, MPI_Fint *completed, MPI_Fint *indices,
        MPI_Fint *statuses, MPI_Fint *error)
{
    if (!is_shims(requests, *count))
        return ORIGINAL(waitsome)(count, requests, completed, indices, statuses, error);
    CLEANUP(handles) struct handles c;
    if (!convert(&c, requests, *count, error))
        return;
    *error = MPI_Waitsome(*count, c.requests, completed, indices, c.statuses);
    count_from_one(indices, *completed);
    convert_back(&c, requests, statuses, *completed);
}
