! Array sections and a persistent request through mpi_f08.
program sections
    use mpi_f08
#ifdef OPEN_MPI
    use mpi_f08_ext
#define MPI_Allreduce_init MPIX_Allreduce_init
#endif
    implicit none
    integer :: rank, ranks, i, step
    integer, asynchronous :: grid(4, 6), sums(4, 6), flat(6), own, total
    integer :: original(4, 6), gathered(2, 12)
    type(MPI_Request) :: request

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    original = reshape([(i, i = 1, 24)], shape(original))

    grid = original
    call MPI_Allreduce(MPI_IN_PLACE, grid(2, :), 6, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    if (any(grid(2, :) /= ranks * original(2, :)) .or. any(grid(3, :) /= original(3, :))) error stop 'in place'

    grid = original
    sums = 0
    call MPI_Allreduce(grid(1, :), sums(3, :), 6, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    if (any(sums(3, :) /= ranks * original(1, :)) .or. any(sums(1:2, :) /= 0)) error stop 'two sections'

    flat = original(4, :)
    if (rank == 0) then
        call MPI_Allreduce(MPI_IN_PLACE, flat, 6, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD)
    else
        grid(4, :) = 2 * flat
        call MPI_Allreduce(MPI_IN_PLACE, grid(4, :), 6, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD)
        flat = grid(4, :)
    end if
    if (any(flat /= 2 * original(4, :))) error stop 'a section on one rank'

    grid = original
    call MPI_Allreduce(grid(1, :), flat, 6, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    if (any(flat /= ranks * original(1, :))) error stop 'from a section'

    sums = 0
    flat = original(2, :)
    call MPI_Allreduce(flat, sums(4, :), 6, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    if (any(sums(4, :) /= ranks * flat) .or. any(sums(1:3, :) /= 0)) error stop 'to a section'

    grid = merge(original, 0, rank == 1)
    call MPI_Bcast(grid(1:2, 2:5), 8, MPI_INTEGER, 1, MPI_COMM_WORLD)
    if (any(grid(1:2, 2:5) /= original(1:2, 2:5))) error stop 'bcast'

    grid = original + rank
    call MPI_Allgather(grid(2, :), 6, MPI_INTEGER, gathered, 6, MPI_INTEGER, MPI_COMM_WORLD)
    if (any(reshape(gathered(:, 4:6), [6]) /= original(2, :) + 1)) error stop 'allgather'

    grid = original
    call MPI_Reduce_scatter_block(grid(1, :), sums(2, 1:3), 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    if (any(sums(2, 1:3) /= ranks * original(1, 3 * rank + 1:3 * rank + 3))) error stop 'reduce_scatter'

    ! Open MPI lets the compiler copy a section, so only a blocking call can take one.
#ifndef OPEN_MPI
    call MPI_Iallreduce(MPI_IN_PLACE, grid(2, :), 6, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call MPI_Ireduce(grid(2, :), sums(1, :), 6, MPI_INTEGER, MPI_SUM, 0, MPI_COMM_WORLD, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    if (rank == 0 .and. any(sums(1, :) /= ranks**2 * original(2, :))) error stop 'not blocking'

    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN)
    if (rank == 0) then
        call MPI_Iallreduce(flat, sums(1, :), 6, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, request, step)
        call MPI_Error_class(step, i)
        if (i /= MPI_ERR_BUFFER .or. request /= MPI_REQUEST_NULL) error stop 'two layouts'
    else
        call MPI_Iallreduce(MPI_IN_PLACE, flat, 6, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, request)
        call MPI_Wait(request, MPI_STATUS_IGNORE, step)
        if (step == MPI_SUCCESS) error stop 'two layouts on another rank'
    end if
#endif

    call MPI_Allreduce_init(own, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, request)
    do step = 1, 20
        own = step
        call MPI_Start(request)
        call MPI_Wait(request, MPI_STATUS_IGNORE)
        if (total /= step * ranks) error stop 'persistent'
    end do
    call MPI_Request_free(request)
    call MPI_Finalize()
end program
