! One rank of a job whose others may be in C.
program sum_of_ones
    use mpi_f08
    implicit none
    integer :: total, ranks

    call MPI_Init()
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    call MPI_Allreduce(1, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    if (total /= ranks) error stop 'allreduce'
    call MPI_Finalize()
end program
