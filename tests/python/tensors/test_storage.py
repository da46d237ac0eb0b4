"""A tensor is taken only if its elements are in memory of its own."""

import pytest
import torch
import torch.distributed as dist
from torch.distributed import _functional_collectives as functional
from torch.utils._pytree import tree_map_only

import colld

pytestmark = [pytest.mark.colld_only, pytest.mark.filterwarnings("ignore:.*(deprecated|prototype)")]


class Wrapper(torch.Tensor):
    """Passes every operator on to the tensor that it holds."""

    def __new__(cls, inner):
        layout = {"strides": inner.stride(), "storage_offset": inner.storage_offset()}
        wrapper = cls._make_wrapper_subclass(cls, inner.shape, dtype=inner.dtype, **layout)
        wrapper.inner = inner
        return wrapper

    @classmethod
    def __torch_dispatch__(cls, operator, types, arguments=(), options=None):
        return operator(*tree_map_only(cls, lambda wrapper: wrapper.inner, arguments), **(options or {}))


def ones(count):
    return torch.ones(count)


def resized(view, elements):
    view.untyped_storage().resize_(elements * view.itemsize)
    return view


WITHOUT_STORAGE = {
    "freed": lambda count: resized(ones(count + 2)[2:], 0),
    "shortened": lambda count: resized(ones(count + 2)[2:], count + 1),
    "shortened strided": lambda count: resized(ones(2 * count)[::2], 2 * count - 2),
}


def blocks(make):
    return [ones(2), ones(2), make(2), ones(2)]


def at_rank_1(tensors):
    return tensors if dist.get_rank() == 1 else None


PREMUL_SUM = dist._make_nccl_premul_sum(2.0)

# Each place for a tensor, which `make` fills: the collective and its arguments.
PLACES = [
    lambda make: (dist.broadcast, make(2), 0),
    lambda make: (dist.broadcast, make(2), 1),
    lambda make: (dist.all_reduce, make(2)),
    lambda make: (dist.all_reduce, make(2), PREMUL_SUM),
    lambda make: (dist.reduce, make(2), 0),
    lambda make: (dist.reduce, make(2), 1),
    lambda make: (dist.all_gather, blocks(make), ones(2)),
    lambda make: (dist.all_gather, blocks(ones), make(2)),
    lambda make: (dist.all_gather_single, make(8), ones(2)),
    lambda make: (dist.all_gather_single, ones(8), make(2)),
    lambda make: (dist.gather, ones(2), at_rank_1(blocks(make)), 1),
    lambda make: (dist.gather, make(2), at_rank_1(blocks(ones)), 1),
    lambda make: (dist.scatter, ones(2), at_rank_1(blocks(make)), 1),
    lambda make: (dist.scatter, make(2), at_rank_1(blocks(ones)), 1),
    lambda make: (dist.reduce_scatter, ones(2), blocks(make)),
    lambda make: (dist.reduce_scatter, make(2), blocks(ones)),
    lambda make: (dist.reduce_scatter_single, ones(2), make(8)),
    lambda make: (dist.reduce_scatter_single, ones(2), make(8), PREMUL_SUM),
    lambda make: (dist.reduce_scatter_single, make(2), ones(8)),
    lambda make: (dist.all_to_all, blocks(make), blocks(ones)),
    lambda make: (dist.all_to_all, blocks(ones), blocks(make)),
    lambda make: (dist.all_to_all_single, make(8), ones(8)),
    lambda make: (dist.all_to_all_single, ones(8), make(8)),
]


@pytest.mark.calls(len(PLACES))
@pytest.mark.parametrize("kind", WITHOUT_STORAGE)
def test_a_tensor_without_storage_fails_every_rank_of_any_collective(call, rank, kind):
    expected = (colld.ArgumentError, "storage") if rank == 1 else (colld.MismatchError, "rank 1")
    for place in PLACES:
        with pytest.raises(expected[0], match=expected[1]):
            call(*place(WITHOUT_STORAGE[kind] if rank == 1 else ones))
    for place in PLACES:
        call(*place(ones))


@pytest.mark.parametrize("kind", WITHOUT_STORAGE)
def test_a_tensor_without_storage_is_neither_sent_nor_received(group, rank, kind):
    for function in (dist.isend, dist.irecv, dist.send, dist.recv):
        with pytest.raises(colld.ArgumentError, match="storage"):
            function(WITHOUT_STORAGE[kind](2), rank ^ 1, group=group)
    with pytest.raises(colld.ArgumentError, match="storage"):
        dist.recv(WITHOUT_STORAGE[kind](2), group=group)
    dist.barrier(group)


class Subclass(torch.Tensor):
    pass


WITH_STORAGE = {
    "parameter": lambda: torch.nn.Parameter(ones(4)),
    "subclass": lambda: ones(6).as_subclass(Subclass)[2:],
    "pending": lambda: functional.AsyncCollectiveTensor(ones(4)),
    "just long enough": lambda: resized(ones(8)[2:6], 6),
    "strided and just long enough": lambda: resized(ones(8)[::2], 7),
    "empty": lambda: ones(0),
    "empty and freed": lambda: resized(ones(4)[4:], 0),
    "wrapper": lambda: Wrapper(ones(6)[2:]),
    "empty wrapper": lambda: Wrapper(ones(0)),
}


@pytest.mark.parametrize("kind", WITH_STORAGE)
def test_a_tensor_whose_elements_are_all_in_storage_is_reduced(call, kind):
    tensor = WITH_STORAGE[kind]()
    call(dist.all_reduce, tensor)
    assert (tensor == 4).all()
