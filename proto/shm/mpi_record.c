/* The MPI functions that a record can name. */
#include "proto/shm/mpi_record.h"

static const struct {
    const char *name;
    bool synchronizes;
} functions[FUNCTION_COUNT] = {
#define FUNCTION_ROW(Name, synchronizes) [FUNCTION_##Name] = {"MPI_" #Name, synchronizes},
    MPI_FUNCTIONS(FUNCTION_ROW)
#undef FUNCTION_ROW
};

const char *mpi_function_name(unsigned function)
{
    return function > FUNCTION_NONE && function < FUNCTION_COUNT ? functions[function].name
                                                                 : collective_name(function);
}

bool mpi_function_synchronizes(unsigned function)
{
    return function < FUNCTION_COUNT && functions[function].synchronizes;
}

const char *call_form_name(unsigned form)
{
    return form == FORM_BLOCKING ? "blocking" : form == FORM_NON_BLOCKING ? "non-blocking" : "persistent";
}
