! Collectives through mpi_f08, for a main program in Fortran or in C.
subroutine use_mpi_f08() bind(C)
    use mpi_f08
    implicit none
    integer :: rank, ranks, index
    integer, volatile :: total, numbers(3), counts(4), offsets(4), gathered(4)
    logical :: done
    type(MPI_Comm) :: copy
    type(MPI_Request) :: requests(2)

    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    total = 1
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    call MPI_Barrier(MPI_COMM_WORLD)
    if (total /= ranks) error stop 'allreduce'

    call MPI_Iallreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    if (total /= ranks**2) error stop 'wait'

    call MPI_Comm_dup(MPI_COMM_WORLD, copy)
    numbers = rank
    call MPI_Ibcast(numbers, 3, MPI_INTEGER, 1, copy, requests(1))
    call MPI_Iallreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, requests(2))
    call MPI_Waitany(2, requests, index, MPI_STATUS_IGNORE)
    done = .false.
    do while (.not. done)
        call MPI_Testall(2, requests, done, MPI_STATUSES_IGNORE)
    end do
    if (any(numbers /= 1) .or. total /= ranks**3) error stop 'testall'

    numbers = rank
    call MPI_Bcast(numbers, 3, MPI_INTEGER, 0, copy)
    if (any(numbers /= 0)) error stop 'bcast'

    counts = 1
    offsets = [(index - 1, index = 1, size(offsets))]
    gathered(rank + 1) = rank
    call MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, gathered, counts, offsets, MPI_INTEGER, copy, requests(1))
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE)
    if (any(gathered(:ranks) /= offsets(:ranks))) error stop 'iallgatherv'
    call MPI_Comm_free(copy)
end subroutine
