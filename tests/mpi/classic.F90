! Every collective through mpif.h or, with WITH_MODULE, "use mpi". Leaves the report that it expects in "expected".
#define CHECK(condition) call check(condition, __LINE__)

program classic
#ifdef WITH_MODULE
    use mpi
    implicit none
#else
    implicit none
    include 'mpif.h'
#endif
    integer, parameter :: world = MPI_COMM_WORLD, ints = MPI_INTEGER
    integer :: rank, ranks, code, request, provided, i, offloaded = 0
    integer, allocatable :: each(:), ones(:), backwards(:)
    ! Volatile, since the compiler cannot see that a wait writes to them.
    integer, allocatable, volatile :: src(:), dst(:)
    logical :: blocking, posting

#ifdef WITH_MODULE
    call MPI_Init_thread(MPI_THREAD_FUNNELED, provided, code)
    CHECK(provided >= MPI_THREAD_FUNNELED)
#else
    call MPI_Init(code)
#endif
    call MPI_Comm_rank(world, rank, code)
    call MPI_Comm_size(world, ranks, code)
    each = [(i, i = 0, ranks - 1)]
    ones = 1 + 0 * each
    backwards = ranks - 1 - each
    allocate(src(ranks), dst(ranks))

    do i = 0, 1
        blocking = i == 0
        posting = .not. blocking
        call movements()
        call reductions()
        call in_place()
    end do
    call fortran_types()
    call from_bottom()
    call completions()
    call constructors()
    call allocated_memory()
    call mismatch()
    call MPI_Finalize(code)

    if (rank == 0) then
        open(10, file='expected')
        write(10, '(a, i0, a, i0, a)') 'colld: offloaded ', offloaded, ' of ', offloaded, ' collective calls'
        close(10)
    end if

contains

    subroutine check(condition, line)
        logical, intent(in) :: condition
        integer, intent(in) :: line
        if (condition) return
        write(0, '(a, i0, a, i0, a, l1)') 'classic.F90:', line, ': wrong on rank ', rank, ', blocking ', blocking
        stop 3
    end subroutine

    subroutine count_call()
        CHECK(code == MPI_SUCCESS)
        offloaded = offloaded + 1
        code = -1
    end subroutine

    subroutine finish()
        call count_call()
        if (blocking) return
        call MPI_Wait(request, MPI_STATUS_IGNORE, code)
        CHECK(code == MPI_SUCCESS .and. request == MPI_REQUEST_NULL)
    end subroutine

    subroutine refill()
        src(:) = 10 * rank + each
        dst(:) = -1
    end subroutine

    subroutine movements()
        integer :: types(ranks), bytes(ranks)
        types = ints
        bytes = 4 * backwards

        if (blocking) call MPI_Barrier(world, code)
        if (posting) call MPI_Ibarrier(world, request, code)
        call finish()

        call refill()
        if (blocking) call MPI_Bcast(src, ranks, ints, 1, world, code)
        if (posting) call MPI_Ibcast(src, ranks, ints, 1, world, request, code)
        call finish()
        CHECK(all(src == 10 + each))

        call refill()
        if (blocking) call MPI_Gather(src, 1, ints, dst, 1, ints, 1, world, code)
        if (posting) call MPI_Igather(src, 1, ints, dst, 1, ints, 1, world, request, code)
        call finish()
        CHECK(all(dst == merge(10 * each, -1, rank == 1)))
        if (blocking) call MPI_Gatherv(src, 1, ints, dst, ones, backwards, ints, 1, world, code)
        if (posting) call MPI_Igatherv(src, 1, ints, dst, ones, backwards, ints, 1, world, request, code)
        call finish()
        CHECK(all(dst == merge(10 * backwards, -1, rank == 1)))
        if (blocking) call MPI_Scatter(src, 1, ints, dst, 1, ints, 1, world, code)
        if (posting) call MPI_Iscatter(src, 1, ints, dst, 1, ints, 1, world, request, code)
        call finish()
        CHECK(dst(1) == 10 + rank)
        if (blocking) call MPI_Scatterv(src, ones, backwards, ints, dst, 1, ints, 0, world, code)
        if (posting) call MPI_Iscatterv(src, ones, backwards, ints, dst, 1, ints, 0, world, request, code)
        call finish()
        CHECK(dst(1) == ranks - 1 - rank)
        if (blocking) call MPI_Allgather(src, 1, ints, dst, 1, ints, world, code)
        if (posting) call MPI_Iallgather(src, 1, ints, dst, 1, ints, world, request, code)
        call finish()
        CHECK(all(dst == 10 * each))
        if (blocking) call MPI_Allgatherv(src, 1, ints, dst, ones, backwards, ints, world, code)
        if (posting) call MPI_Iallgatherv(src, 1, ints, dst, ones, backwards, ints, world, request, code)
        call finish()
        CHECK(all(dst == 10 * backwards))
        if (blocking) call MPI_Alltoall(src, 1, ints, dst, 1, ints, world, code)
        if (posting) call MPI_Ialltoall(src, 1, ints, dst, 1, ints, world, request, code)
        call finish()
        CHECK(all(dst == 10 * each + rank))
        if (blocking) call MPI_Alltoallv(src, ones, backwards, ints, dst, ones, each, ints, world, code)
        if (posting) call MPI_Ialltoallv(src, ones, backwards, ints, dst, ones, each, ints, world, request, code)
        call finish()
        CHECK(all(dst == 10 * each + ranks - 1 - rank))
        if (blocking) call MPI_Alltoallw(src, ones, bytes, types, dst, ones, bytes, types, world, code)
        if (posting) call MPI_Ialltoallw(src, ones, bytes, types, dst, ones, bytes, types, world, request, code)
        call finish()
        CHECK(all(dst == 10 * backwards + ranks - 1 - rank))
    end subroutine

    subroutine reductions()
        call refill()
        if (blocking) call MPI_Reduce(src, dst, ranks, ints, MPI_MAX, 1, world, code)
        if (posting) call MPI_Ireduce(src, dst, ranks, ints, MPI_MAX, 1, world, request, code)
        call finish()
        CHECK(all(dst == merge(10 * (ranks - 1) + each, -1, rank == 1)))
        if (blocking) call MPI_Allreduce(src, dst, ranks, ints, MPI_SUM, world, code)
        if (posting) call MPI_Iallreduce(src, dst, ranks, ints, MPI_SUM, world, request, code)
        call finish()
        CHECK(all(dst == 10 * sum(each) + ranks * each))
        if (blocking) call MPI_Scan(src, dst, ranks, ints, MPI_SUM, world, code)
        if (posting) call MPI_Iscan(src, dst, ranks, ints, MPI_SUM, world, request, code)
        call finish()
        CHECK(all(dst == 10 * sum(each(:rank + 1)) + (rank + 1) * each))
        if (blocking) call MPI_Exscan(src, dst, ranks, ints, MPI_SUM, world, code)
        if (posting) call MPI_Iexscan(src, dst, ranks, ints, MPI_SUM, world, request, code)
        call finish()
        CHECK(rank == 0 .or. all(dst == 10 * sum(each(:rank)) + rank * each))
        if (blocking) call MPI_Reduce_scatter_block(src, dst, 1, ints, MPI_MIN, world, code)
        if (posting) call MPI_Ireduce_scatter_block(src, dst, 1, ints, MPI_MIN, world, request, code)
        call finish()
        CHECK(dst(1) == rank)
        if (blocking) call MPI_Reduce_scatter(src, dst, ones, ints, MPI_SUM, world, code)
        if (posting) call MPI_Ireduce_scatter(src, dst, ones, ints, MPI_SUM, world, request, code)
        call finish()
        CHECK(dst(1) == 10 * sum(each) + ranks * rank)
    end subroutine

    subroutine in_place()
        call refill()
        if (blocking) call MPI_Allreduce(MPI_IN_PLACE, src, ranks, ints, MPI_SUM, world, code)
        if (posting) call MPI_Iallreduce(MPI_IN_PLACE, src, ranks, ints, MPI_SUM, world, request, code)
        call finish()
        CHECK(all(src == 10 * sum(each) + ranks * each))
        call refill()
        if (blocking) call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, src, 1, ints, world, code)
        if (posting) call MPI_Iallgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, src, 1, ints, world, request, code)
        call finish()
        CHECK(all(src == 11 * each))
        call refill()
        if (blocking) call MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, src, 1, ints, world, code)
        if (posting) call MPI_Ialltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, src, 1, ints, world, request, code)
        call finish()
        CHECK(all(src == 10 * each + rank))

        call refill()
        if (rank == 0) then
            if (blocking) call MPI_Scatter(src, 1, ints, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, 0, world, code)
            if (posting) call MPI_Iscatter(src, 1, ints, MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, 0, world, request, code)
            call finish()
            CHECK(all(src == each))
        else
            if (blocking) call MPI_Scatter(src, 1, ints, dst, 1, ints, 0, world, code)
            if (posting) call MPI_Iscatter(src, 1, ints, dst, 1, ints, 0, world, request, code)
            call finish()
            CHECK(dst(1) == rank)
        end if
    end subroutine

    subroutine fortran_types()
        double precision :: pair(2)
        complex :: number
        logical :: flags(2)
        character(len=5) :: word

        pair = [dble(min(rank, 1)), dble(rank)]
        call MPI_Allreduce(MPI_IN_PLACE, pair, 1, MPI_2DOUBLE_PRECISION, MPI_MAXLOC, world, code)
        call count_call()
        CHECK(all(pair == 1))

        number = (0, 1)
        call MPI_Allreduce(MPI_IN_PLACE, number, 1, MPI_COMPLEX, MPI_PROD, world, code)
        call count_call()
        CHECK(number == merge((-1, 0), (0, -1), ranks == 2))

        flags = [.true., rank == 0]
        call MPI_Allreduce(MPI_IN_PLACE, flags, 2, MPI_LOGICAL, MPI_LAND, world, code)
        call count_call()
        CHECK(flags(1) .and. .not. flags(2))

        word = merge('colld', '?????', rank == 0)
        call MPI_Bcast(word, 5, MPI_CHARACTER, 0, world, code)
        call count_call()
        CHECK(word == 'colld')
    end subroutine

    subroutine from_bottom()
        integer, volatile :: whole
        double precision, volatile :: fraction
        integer(MPI_ADDRESS_KIND) :: addresses(2)
        integer :: both

        whole = rank
        fraction = rank / 4d0
        call MPI_Get_address(whole, addresses(1), code)
        call MPI_Get_address(fraction, addresses(2), code)
        call MPI_Type_create_struct(2, [1, 1], addresses, [ints, MPI_DOUBLE_PRECISION], both, code)
        call MPI_Type_commit(both, code)
        call MPI_Bcast(MPI_BOTTOM, 1, both, 1, world, code)
        call count_call()
        CHECK(whole == 1 .and. fraction == 0.25d0)
        call MPI_Type_free(both, code)
    end subroutine

    ! Calls one of the Wait and Test family, and gives the indices and statuses of what it completed.
    subroutine complete(method, requests, count, indices, statuses)
        integer, intent(in) :: method
        integer, intent(inout) :: requests(4)
        integer, intent(out) :: count, indices(4), statuses(MPI_STATUS_SIZE, 4)
        integer :: first
        logical :: done

        first = findloc(requests /= MPI_REQUEST_NULL, .true., 1)
        done = .true.
        count = merge(4, 1, method == 6 .or. method == 7)
        indices = merge([1, 2, 3, 4], first, count == 4)
        select case (method)
        case (1)
            call MPI_Wait(requests(first), statuses(:, 1), code)
        case (2)
            call MPI_Test(requests(first), done, statuses(:, 1), code)
        case (3)
            call MPI_Request_get_status(requests(first), done, statuses(:, 1), code)
            if (done) call MPI_Wait(requests(first), MPI_STATUS_IGNORE, code)
        case (4)
            call MPI_Waitany(4, requests, indices(1), statuses(:, 1), code)
        case (5)
            call MPI_Testany(4, requests, indices(1), done, statuses(:, 1), code)
        case (6)
            call MPI_Waitall(4, requests, statuses, code)
        case (7)
            call MPI_Testall(4, requests, done, statuses, code)
        case (8)
            call MPI_Waitsome(4, requests, count, indices, statuses, code)
        case (9)
            call MPI_Testsome(4, requests, count, indices, statuses, code)
        end select
        CHECK(code == MPI_SUCCESS)
        if (.not. done) count = 0
    end subroutine

    subroutine completions()
        integer :: method, requests(4), count, indices(4), statuses(MPI_STATUS_SIZE, 4), seen(4), previous, k
        integer, volatile :: total, received
        logical :: done

        previous = modulo(rank - 1, ranks)
        do method = 1, 9
            total = method
            seen = 0
            requests(2) = MPI_REQUEST_NULL
            call MPI_Iallreduce(MPI_IN_PLACE, total, 1, ints, MPI_SUM, world, requests(1), code)
            call count_call()
            call MPI_Irecv(received, 1, ints, MPI_ANY_SOURCE, method, world, requests(3), code)
            call MPI_Ibarrier(world, requests(4), code)
            call count_call()
            call MPI_Send(rank, 1, ints, modulo(rank + 1, ranks), method, world, code)

            do while (any(requests /= MPI_REQUEST_NULL))
                call complete(method, requests, count, indices, statuses)
                do k = 1, count
                    CHECK(indices(k) >= 1 .and. indices(k) <= 4)
                    CHECK(requests(indices(k)) == MPI_REQUEST_NULL)
                    seen(indices(k)) = seen(indices(k)) + 1
                    if (indices(k) == 1) CHECK(total == method * ranks)
                    if (indices(k) == 3) CHECK(statuses(MPI_SOURCE, k) == previous .and. statuses(MPI_TAG, k) == method)
                end do
            end do
            CHECK(all(seen([1, 3, 4]) == 1) .and. received == previous)
        end do

        call MPI_Waitsome(4, requests, count, indices, MPI_STATUSES_IGNORE, code)
        CHECK(count == MPI_UNDEFINED)
        call MPI_Ibarrier(world, requests(2), code)
        call count_call()
        call MPI_Waitall(4, requests, MPI_STATUSES_IGNORE, code)
        call MPI_Testall(4, requests, done, MPI_STATUSES_IGNORE, code)
        CHECK(done .and. requests(2) == MPI_REQUEST_NULL)
    end subroutine

    ! A non-blocking call is offloaded only if the constructor made a group.
    subroutine use_and_free(comm)
        integer, intent(inout) :: comm
        integer, volatile :: total
        total = 1
        call MPI_Iallreduce(MPI_IN_PLACE, total, 1, ints, MPI_SUM, comm, request, code)
        call count_call()
        call MPI_Wait(request, MPI_STATUS_IGNORE, code)
        call MPI_Comm_free(comm, code)
        CHECK(total == ranks .and. comm == MPI_COMM_NULL)
    end subroutine

    subroutine constructors()
        integer :: comm, grid, group, side, bridge, next(1), previous(1)
        next = modulo(rank + 1, ranks)
        previous = modulo(rank - 1, ranks)

        call MPI_Comm_dup(world, comm, code)
        call use_and_free(comm)
        call MPI_Comm_dup_with_info(world, MPI_INFO_NULL, comm, code)
        call use_and_free(comm)
        call MPI_Comm_split(world, 3, -rank, comm, code)
        call use_and_free(comm)

        call MPI_Comm_group(world, group, code)
        call MPI_Comm_create(world, group, comm, code)
        call use_and_free(comm)
        call MPI_Comm_create_group(world, group, 4, comm, code)
        call use_and_free(comm)
        call MPI_Group_free(group, code)

        call MPI_Cart_create(world, 2, [ranks, 1], [.true., .false.], .false., grid, code)
        call MPI_Cart_sub(grid, [.true., .false.], comm, code)
        call use_and_free(comm)
        call use_and_free(grid)
        call MPI_Graph_create(world, ranks, each + 1, backwards, .false., comm, code)
        call use_and_free(comm)
        call MPI_Dist_graph_create(world, 1, [rank], [1], next, MPI_UNWEIGHTED, MPI_INFO_NULL, .false., comm, code)
        call use_and_free(comm)
        call MPI_Dist_graph_create_adjacent(world, 1, previous, MPI_UNWEIGHTED, 1, next, MPI_UNWEIGHTED, &
                                            MPI_INFO_NULL, .false., comm, code)
        call use_and_free(comm)

        call MPI_Comm_split(world, min(rank, 1), 0, side, code)
        call MPI_Intercomm_create(side, 0, world, 1 - min(rank, 1), 9, bridge, code)
        call MPI_Intercomm_merge(bridge, rank == 0, comm, code)
        call use_and_free(comm)
        call MPI_Comm_free(bridge, code)
        call MPI_Comm_free(side, code)

        call MPI_Comm_idup(world, comm, request, code)
        call MPI_Wait(request, MPI_STATUS_IGNORE, code)
        call MPI_Barrier(comm, code)
        call count_call()
        call use_and_free(comm)
    end subroutine

    subroutine allocated_memory()
        use, intrinsic :: iso_c_binding, only: c_ptr, c_f_pointer
        integer(MPI_ADDRESS_KIND), parameter :: count = 100000
        integer(MPI_ADDRESS_KIND) :: address
        integer, pointer, contiguous :: numbers(:)
        type(c_ptr) :: memory

        call MPI_Alloc_mem(4 * count, MPI_INFO_NULL, address, code)
        CHECK(code == MPI_SUCCESS)
        call c_f_pointer(transfer(address, memory), numbers, [count])
        numbers = rank
        call MPI_Allreduce(MPI_IN_PLACE, numbers, size(numbers), ints, MPI_SUM, world, code)
        call count_call()
        CHECK(all(numbers == sum(each)))
        call MPI_Free_mem(numbers, code)
        CHECK(code == MPI_SUCCESS)
    end subroutine

    subroutine mismatch()
        character(len=MPI_MAX_ERROR_STRING) :: message
        integer :: failure, class, length

        call MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN, code)
        call MPI_Allreduce(src, dst, merge(1, 2, rank == 1), ints, MPI_SUM, world, failure)
        call count_call()
        call MPI_Error_class(failure, class, code)
        call MPI_Error_string(failure, message, length, code)
        CHECK(class == MPI_ERR_NOT_SAME .or. class > MPI_ERR_LASTCODE)
        CHECK(index(message, 'passed 1 int32, where rank 0 passed 2') > 0)
    end subroutine
end program
