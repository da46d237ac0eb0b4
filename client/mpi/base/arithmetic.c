/* Maps an MPI datatype and op to colld's. */
#include "client/mpi/base/arithmetic.h"

#include "proto/reduce/types.h"

_Thread_local bool arithmetic_refuses_derived;

enum offload_choice arithmetic_find(MPI_Datatype type, MPI_Op op, struct arithmetic *arithmetic)
{
    static const struct {
        MPI_Op handle;
        colld_op op;
    } ops[] = {
        {MPI_SUM, COLLD_SUM},   {MPI_MAX, COLLD_MAX},       {MPI_MIN, COLLD_MIN},
        {MPI_LOR, COLLD_LOR},   {MPI_LAND, COLLD_LAND},     {MPI_MAXLOC, COLLD_MAXLOC},
        {MPI_BOR, COLLD_BOR},   {MPI_MINLOC, COLLD_MINLOC}, {MPI_BAND, COLLD_BAND},
        {MPI_PROD, COLLD_PROD}, {MPI_BXOR, COLLD_BXOR},     {MPI_LXOR, COLLD_LXOR},
    };
    size_t index = 0;
    while (index < LENGTH(ops) && ops[index].handle != op)
        index++;
    if (index == LENGTH(ops))
        return CHOICE_USER_OP;

    const struct datatype *predefined = datatype_element(type),
                          *element = predefined || arithmetic_refuses_derived ? predefined
                                                                              : datatype_sole_element(type);
    if (!element || !type_has_op(element->reduced_as, (enum op)ops[index].op))
        return CHOICE_UNSUPPORTED;
    *arithmetic = (struct arithmetic){(colld_type)element->reduced_as, ops[index].op, element, !predefined};
    return CHOICE_OFFLOADED;
}
