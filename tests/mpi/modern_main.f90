! A program that knows MPI only through mpi_f08.
program modern
    use mpi_f08
    implicit none
    interface
        subroutine use_mpi_f08() bind(C)
        end subroutine
    end interface
    integer :: rank

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call use_mpi_f08()
    call MPI_Finalize()
    if (rank == 0) print '(a)', 'right'
end program
