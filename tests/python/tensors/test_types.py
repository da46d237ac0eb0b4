"""Dtypes, ops, and tensors that are not what their memory says."""

import functools
import gc

import pytest
import torch
import torch.distributed as dist
from torch.distributed import ReduceOp
from torch.testing import assert_close

import colld.torch

INTEGERS = [torch.int8, torch.uint8, torch.int32, torch.int64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INPUTS = torch.tensor([[3, 0, 6, 0, -3], [2, 3, 0, 0, 3], [1, 7, 0, 0, -6], [2, 2, 2, 0, -2]])

ARITHMETIC = [
    (ReduceOp.SUM, torch.add),
    (ReduceOp.PRODUCT, torch.mul),
    (ReduceOp.MIN, torch.minimum),
    (ReduceOp.MAX, torch.maximum),
]
BITS = [
    (ReduceOp.BAND, torch.bitwise_and),
    (ReduceOp.BOR, torch.bitwise_or),
    (ReduceOp.BXOR, torch.bitwise_xor),
]


def check_ops(call, inputs, ops):
    for op, function in ops:
        tensor = inputs[dist.get_rank()].clone()
        call(dist.all_reduce, tensor, op)
        assert torch.equal(tensor, functools.reduce(function, inputs)), (op, inputs.dtype)


def test_integers_take_their_ops(call):
    for dtype in INTEGERS:
        check_ops(call, INPUTS.to(dtype), ARITHMETIC + BITS)


@pytest.mark.colld_only
def test_bools_and_shorts_take_their_ops(call):
    for dtype in (torch.bool, torch.int16):
        check_ops(call, INPUTS.to(dtype), ARITHMETIC + BITS)


def test_floats_take_their_ops(call):
    for dtype in FLOATS:
        check_ops(call, INPUTS.to(dtype) / 4, ARITHMETIC)


def test_complex_numbers_are_summed(call):
    for dtype in (torch.complex64, torch.complex128):
        check_ops(call, (INPUTS + 1j * INPUTS.flip(0)).to(dtype), ARITHMETIC[:1])


def test_avg_is_the_mean(call, rank):
    for dtype in FLOATS:
        tensor = INPUTS[rank].to(dtype)
        call(dist.all_reduce, tensor, ReduceOp.AVG)
        assert tensor.tolist() == [2, 3, 2, 0, -2]


def test_every_reducing_collective_heeds_the_op(call, rank):
    inputs = INPUTS[:, :4].float()
    largest = inputs.amax(0)
    reduced, coalesced, part, piece = (
        inputs[rank].clone(),
        inputs[rank].clone(),
        torch.zeros(1),
        torch.zeros(1),
    )
    call(dist.reduce, reduced, 1, ReduceOp.MAX)
    call(dist.all_reduce_coalesced, [coalesced], ReduceOp.MAX)
    call(dist.reduce_scatter_single, part, inputs[rank], ReduceOp.MAX)
    call(dist.reduce_scatter, piece, list(inputs[rank].split(1)), ReduceOp.MAX)
    assert rank != 1 or torch.equal(reduced, largest)
    assert torch.equal(coalesced, largest)
    assert part == piece == largest[rank]


@pytest.mark.colld_only
def test_a_premultiplied_sum_is_right_or_refused(call):
    tensor = torch.ones(4)
    try:
        call(dist.all_reduce, tensor, dist._make_nccl_premul_sum(0.5))
    except colld.ArgumentError:
        assert tensor.tolist() == [1] * 4
    else:
        assert tensor.tolist() == [2] * 4
    call(dist.barrier)


@pytest.mark.colld_only
def test_every_dtype_is_moved(call, rank):
    others = [torch.bool, torch.uint16, torch.uint64, torch.complex64, torch.float8_e4m3fn, torch.float8_e5m2]
    for dtype in INTEGERS + FLOATS + others:
        inputs = INPUTS.abs().to(dtype)
        tensor, whole, pieces = inputs[rank].clone(), torch.zeros_like(inputs), torch.zeros_like(inputs)
        call(dist.all_gather_single, whole, tensor)
        call(dist.all_gather, list(pieces), tensor)
        call(dist.broadcast, tensor, 2)
        assert whole.tolist() == pieces.tolist() == inputs.tolist(), dtype
        assert tensor.tolist() == inputs[2].tolist(), dtype


@pytest.mark.colld_only
def test_an_op_that_does_not_fit_the_dtype_is_refused(call):
    for dtype, op in [
        (torch.float8_e4m3fn, ReduceOp.SUM),
        (torch.float32, ReduceOp.BAND),
        (int, ReduceOp.AVG),
    ]:
        with pytest.raises(colld.ArgumentError):
            call(dist.all_reduce, torch.zeros(4, dtype=dtype), op)
    call(dist.barrier)


@pytest.mark.colld_only
def test_a_column_is_broadcast_without_its_neighbour(call, rank):
    matrix = torch.zeros(3, 2) if rank else torch.arange(6.0).reshape(3, 2)
    call(dist.broadcast, matrix[:, 0], 0)
    assert matrix.tolist() == ([[0, 0], [2, 0], [4, 0]] if rank else [[0, 1], [2, 3], [4, 5]])


@pytest.mark.colld_only
def test_ranks_may_differ_in_memory_format(call, rank):
    values = torch.arange(120.0).reshape(2, 3, 4, 5)
    tensor = values.clone(memory_format=torch.channels_last if rank % 2 else torch.contiguous_format)
    call(dist.all_reduce, tensor)
    assert torch.equal(tensor, 4 * values)


def test_an_input_may_repeat_its_elements(call, rank):
    output = torch.zeros(12)
    call(dist.all_gather_single, output, torch.tensor(float(rank)).expand(3))
    assert torch.equal(output, torch.arange(4.0).repeat_interleave(3))


def test_a_tensor_with_no_dimensions_is_one_element(call, rank):
    scalar, outputs = torch.tensor(rank + 1.0), [torch.tensor(0.0) for _ in range(4)]
    call(dist.all_gather, outputs, scalar)
    call(dist.all_reduce, scalar)
    assert (scalar, outputs) == (10, [1, 2, 3, 4])


@pytest.mark.parametrize("step", [1, pytest.param(2, marks=pytest.mark.colld_only)], ids=["dense", "strided"])
def test_a_tensor_may_require_a_gradient(call, rank, step):
    def leaf(size):
        return torch.full((size * step,), rank + 1.0)[::step].requires_grad_()

    tensor = leaf(3)
    call(dist.all_reduce, tensor)
    assert (tensor.tolist(), tensor.grad_fn) == ([10] * 3, None)

    outputs = [torch.zeros(3) for _ in range(4)]
    call(dist.all_gather, outputs, leaf(3) * 2)
    assert [(output[0], output.requires_grad) for output in outputs] == [(2 * n, False) for n in (1, 2, 3, 4)]


@pytest.mark.colld_only
def test_tensors_of_inference_mode_are_written(call, rank):
    with torch.inference_mode():
        dense, strided, outputs = torch.ones(3), torch.ones(6)[::2], [torch.zeros(3) for _ in range(4)]
        call(dist.all_reduce, dense)
        call(dist.all_reduce, strided)
        call(dist.all_gather, outputs, dense)
    assert [tensor.tolist() for tensor in (dense, strided, *outputs)] == [[4] * 3] * 6


@pytest.mark.colld_only
def test_tensors_of_inference_mode_are_written_by_a_wait_outside_it(group):
    with torch.inference_mode():
        strided = torch.ones(6)[::2]
        work = dist.all_reduce(strided, group=group, async_op=True)
    work.wait()
    assert strided.tolist() == [4] * 3


@pytest.mark.colld_only
def test_conjugated_and_negated_views_count_as_their_values(call, rank):
    values = torch.tensor([1 + 2j, 3 - 4j])
    output = torch.zeros(2, dtype=values.dtype).conj() if rank % 2 else torch.zeros_like(values)
    call(dist.reduce_scatter, output, [values.conj() if rank < 3 else values] * 4)
    assert output.tolist() == [4 - 4j, 12 + 8j]

    negated = torch.tensor([1 + 2j]).conj().imag if rank else torch.tensor([-2.0])
    call(dist.all_reduce, negated)
    assert negated.tolist() == [-8]


@pytest.mark.colld_only
def test_empty_makes_a_tensor_whose_views_keep_its_memory():
    for shape, dtype in [
        ((2, 3), torch.bfloat16),
        ((), torch.int64),
        ((0, 4), torch.bool),
        (5, torch.complex64),
    ]:
        ours, theirs = colld.torch.empty(shape, dtype=dtype), torch.empty(shape, dtype=dtype)
        assert (ours.shape, ours.dtype, ours.stride()) == (theirs.shape, dtype, theirs.stride())

    view = colld.torch.empty((1 << 20,), dtype=torch.float32).fill_(7)[8:]
    gc.collect()
    colld.torch.empty((1 << 20,), dtype=torch.float32).zero_()
    assert_close(view, torch.full_like(view, 7))
