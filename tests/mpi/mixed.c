/* A C program with a library that uses mpi_f08. */
#include <mpi.h>
#include <stddef.h>

void use_mpi_f08(void);

int main(void)
{
    int size, sum = 1;
    MPI_Request request;
    MPI_Init(NULL, NULL);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
    use_mpi_f08();
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
    return sum != size * size;
}
