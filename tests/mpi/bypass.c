/* bypass [barrier]: starts MPI through its library's own handle, as Julia does, and may then call the
 * shim. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    Dl_info library;
    dladdr(dlsym(RTLD_DEFAULT, "PMPI_Comm_rank"), &library);
    __typeof__(MPI_Init) *init = dlsym(dlopen(library.dli_fname, RTLD_LAZY), "MPI_Init");

    init(&argc, &argv);
    if (argc > 1)
        MPI_Barrier(MPI_COMM_WORLD);
    puts("ran");
    return MPI_Finalize();
}
