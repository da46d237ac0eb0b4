"""Dtypes, ops, and buffers that are not NumPy's."""

import array
import ctypes
import mmap

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import colld
from colld import Op

INTEGERS = list("bBhHiIlLqQ")
FLOATS = [np.float16, np.float32, np.float64, np.longdouble]
COMPLEXES = [np.complex64, np.complex128, np.clongdouble]
INPUTS = np.array([[3, 0, 6, 0, -3], [6, 3, 0, 0, 3], [3, 9, 0, 0, -6]])

ARITHMETIC = {Op.SUM: np.add, Op.PROD: np.multiply}
ORDER = {Op.MIN: np.minimum, Op.MAX: np.maximum}
LOGIC = {Op.LAND: np.logical_and, Op.LOR: np.logical_or, Op.LXOR: np.logical_xor}
BITS = {Op.BAND: np.bitwise_and, Op.BOR: np.bitwise_or, Op.BXOR: np.bitwise_xor}


def check_ops(group, inputs, ops):
    for op, function in ops.items():
        result = inputs[group.rank].copy()
        group.allreduce(result, op=op)
        expected = function(function(inputs[0], inputs[1]), inputs[2]).astype(inputs.dtype)
        assert_array_equal(result, expected, f"{op} of {inputs.dtype}")


def test_integers_and_bools_take_their_ops(group):
    for dtype in [*INTEGERS, bool]:
        check_ops(group, INPUTS.astype(dtype), ARITHMETIC | ORDER | LOGIC | BITS)


def test_floats_take_their_ops(group):
    for dtype in FLOATS:
        check_ops(group, INPUTS.astype(dtype) / 4, ARITHMETIC | ORDER)


def test_complex_numbers_take_their_ops(group):
    for dtype in COMPLEXES:
        check_ops(group, (INPUTS + 1j * INPUTS[::-1]).astype(dtype), ARITHMETIC)


def test_avg_is_the_mean(group, rank):
    for dtype in FLOATS + COMPLEXES:
        result = INPUTS[rank].astype(dtype)
        group.allreduce(result, op=Op.AVG)
        assert_array_equal(result, [4, 4, 2, 0, -2])


def test_minloc_and_maxloc_find_the_lowest_rank_with_the_value(group, rank):
    for value in [np.int16, np.int32, np.int64, np.float32, np.float64, np.longdouble]:
        pairs = np.zeros(5, np.dtype([("value", value), ("index", np.int32)], align=True))
        pairs["value"], pairs["index"] = INPUTS[rank], rank
        for op, find in [(Op.MINLOC, np.argmin), (Op.MAXLOC, np.argmax)]:
            result = np.zeros_like(pairs)
            group.allreduce(pairs, result, op=op)
            assert_array_equal(result["index"], find(INPUTS, axis=0))
            assert_array_equal(result["value"], INPUTS[result["index"], range(5)])


def test_dtypes_with_no_arithmetic_are_moved(calls, rank):
    for dtype in ["S3", "U5", "datetime64[s]", [("tag", "u1"), ("weight", "f8")]]:
        everyone = (np.arange(6) + 100).astype(dtype)
        dst = np.zeros(6, dtype)
        calls.allgather(everyone[2 * rank : 2 * rank + 2], dst)
        assert_array_equal(dst, everyone)

        dst = np.zeros(6, dtype)
        calls.allgatherv(np.split(everyone, [1, 4])[rank], dst, [1, 3, 2])
        assert_array_equal(dst, everyone)


def test_an_array_with_no_dimensions_is_one_element(calls, rank):
    scalar = np.array(rank + 1.0)
    calls.allreduce(scalar)
    assert scalar == 6


def test_a_numpy_scalar_is_an_input(calls, rank):
    dst = np.zeros(3, np.float32)
    calls.allgather(np.float32(rank), dst)
    assert dst.tolist() == [0, 1, 2]


def test_an_input_may_be_read_only_and_repeat_its_elements(calls, rank):
    dst = np.zeros(4)
    calls.allreduce(np.broadcast_to(rank + 1.0, 4), dst)
    assert_array_equal(dst, 6)


def test_an_array_need_not_be_aligned(calls, rank):
    unaligned = np.zeros(8001, np.uint8)[1:].view(np.float64)
    unaligned[:] = rank + 1
    calls.allreduce(unaligned)
    assert_array_equal(unaligned, 6)


def test_the_gaps_of_a_strided_output_are_kept(calls, rank):
    matrix = np.arange(6).reshape(3, 2) * (rank == 0)
    calls.bcast(matrix[:, 0])
    assert matrix.tolist() == ([[0, 0], [2, 0], [4, 0]] if rank else [[0, 1], [2, 3], [4, 5]])


def test_bytes_are_gathered_into_a_bytearray(calls, rank):
    dst = bytearray(6)
    calls.allgather([b"ab", b"cd", b"ef"][rank], dst)
    assert dst == b"abcdef"


def test_the_root_may_broadcast_what_is_read_only(calls, rank):
    buffer = b"colld" if rank == 2 else bytearray(5)
    calls.bcast(buffer, root=2)
    assert buffer == b"colld"


def test_an_empty_buffer_is_moved(calls):
    dst = bytearray()
    calls.allgather(b"", dst)
    assert dst == b""


BUFFERS = {
    "array": lambda: array.array("d", [0] * 4),
    "ctypes": lambda: (ctypes.c_double * 4)(),
    "memoryview": lambda: memoryview(bytearray(32)).cast("d"),
    "strided memoryview": lambda: memoryview(bytearray(64)).cast("d")[::2],
    "mmap": lambda: memoryview(mmap.mmap(-1, 32)).cast("d"),
}


@pytest.mark.parametrize("kind", BUFFERS)
def test_a_buffer_is_reduced_by_its_own_format(calls, rank, kind):
    buffer = BUFFERS[kind]() if rank else np.zeros(4)
    for index in range(4):
        buffer[index] = index + rank / 2
    calls.allreduce(buffer)
    assert list(buffer) == [1.5, 4.5, 7.5, 10.5]


def test_an_op_that_does_not_fit_the_dtype_is_refused(calls):
    for dtype, op in [(int, Op.AVG), (float, Op.BAND), (complex, Op.MAX), (float, Op.MINLOC), ("S8", Op.SUM)]:
        with pytest.raises(colld.ArgumentError):
            calls.allreduce(np.zeros(4, dtype), op=op)
    calls.barrier()
