"""Checks mpi4py's collectives on buffers and on pickled objects."""

import sys
from array import array

from mpi4py import MPI


def check_buffers(comm: MPI.Intracomm) -> None:
    rank, size = comm.rank, comm.size
    ranks = range(size)

    numbers = array("d", [rank + 0.5] * 50000)
    comm.Allreduce(MPI.IN_PLACE, numbers)
    assert set(numbers) == {size * size / 2}

    text = bytearray(b"colld" if rank == size - 1 else 5)
    comm.Bcast(text, root=size - 1)
    assert text == b"colld"

    ragged = array("i", [-1] * sum(ranks))
    comm.Allgatherv(array("i", [rank] * rank), [ragged, list(ranks)])
    assert list(ragged) == [other for other in ranks for _ in range(other)]

    prefix, swapped = array("l", [0]), array("h", [0] * size)
    requests = [
        comm.Iscan(own := array("l", [rank + 1]), prefix, MPI.SUM),
        comm.Ialltoall(sent := array("h", [10 * rank + to for to in ranks]), swapped),
        comm.Ibarrier(),
    ]
    MPI.Request.Waitall(requests)
    assert prefix[0] == sum(range(own[0] + 1))
    assert list(swapped) == [10 * other + rank for other in ranks] and sent[rank] == 11 * rank


def check_objects(comm: MPI.Intracomm) -> None:
    rank, size = comm.rank, comm.size
    ranks = range(size)
    words = ["x" * 1000 * other for other in ranks]

    assert comm.bcast({"words": words} if rank == 0 else None) == {"words": words}
    assert comm.scatter(words if rank == 0 else None) == words[rank]
    assert comm.gather(words[rank]) == (words if rank == 0 else None)
    assert comm.allgather(words[rank]) == words
    assert comm.alltoall([(rank, to) for to in ranks]) == [(other, rank) for other in ranks]
    assert comm.allreduce([rank]) == list(ranks)
    assert comm.scan(rank) == sum(range(rank + 1))


def check_user_op(comm: MPI.Intracomm) -> None:
    def keep_left(left: MPI.memory, right: MPI.memory, _: MPI.Datatype) -> None:
        right[:] = left

    op = MPI.Op.Create(keep_left, commute=False)
    result = array("i", [0])
    comm.Allreduce(array("i", [7 + comm.rank]), result, op)
    assert result[0] == 7
    op.Free()


def check_mismatch(comm: MPI.Intracomm) -> None:
    try:
        comm.Allreduce(MPI.IN_PLACE, array("f", [0] * (3 if comm.rank == 1 else 4)))
    except MPI.Exception as error:
        refusal = error
    assert refusal.Get_error_class() == MPI.ERR_NOT_SAME
    assert "passed 3 float32, where rank 0 passed 4" in str(refusal)


def main() -> None:
    world = MPI.COMM_WORLD
    part = world.Split(world.rank % 2, -world.rank)
    if "--legal" not in sys.argv:
        check_mismatch(world)
    check_user_op(world)
    for comm in (world, part):
        check_buffers(comm)
        check_objects(comm)
    part.Free()
    if world.rank == 0:
        print("right")


main()
