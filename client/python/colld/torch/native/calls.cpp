/* From tensors to libcolld's calls. */
#include "calls.hpp"

#include <algorithm>

namespace colld::calls
{
namespace
{

using Counts = std::vector<size_t>;

colld_op op_of(const c10d::ReduceOp &op, const Buffer &input)
{
    if (input.type() == COLLD_BYTE)
        refuse("the dtype ", input.dtype(), " cannot be reduced");

    switch (op) {
    case c10d::ReduceOp::SUM:
    case c10d::ReduceOp::PREMUL_SUM:
        return COLLD_SUM;
    case c10d::ReduceOp::AVG:
        return COLLD_AVG;
    case c10d::ReduceOp::PRODUCT:
        return COLLD_PROD;
    case c10d::ReduceOp::MIN:
        return COLLD_MIN;
    case c10d::ReduceOp::MAX:
        return COLLD_MAX;
    case c10d::ReduceOp::BAND:
        return COLLD_BAND;
    case c10d::ReduceOp::BOR:
        return COLLD_BOR;
    case c10d::ReduceOp::BXOR:
        return COLLD_BXOR;
    default:
        refuse("colld does not know the ReduceOp ", static_cast<int>(op.op_));
    }
}

/* Returns a reduction's input, which is `plain` unless the op multiplies it first. */
Buffer operand(const Buffer &plain, at::TensorList tensors, const c10d::ReduceOp &op)
{
    if (op.op_ != c10d::ReduceOp::PREMUL_SUM)
        return plain;

    const auto &factor = static_cast<const c10d::NCCLPreMulSumSupplement &>(*op.supplement_);
    std::vector<at::Tensor> products;
    for (const at::Tensor &tensor : tensors)
        products.push_back(factor.tensor_factor.defined() ? tensor.detach() * factor.tensor_factor.item()
                                                          : tensor.detach() * factor.double_factor);
    return Buffer::input(products);
}

int root_of(int64_t root)
{
    return static_cast<int>(std::clamp<int64_t>(root, INT32_MIN, INT32_MAX));
}

void check_dtypes(const Buffer &input, const Buffer &output)
{
    if (input.dtype() != output.dtype())
        refuse("the input is ", input.dtype(), ", but the output is ", output.dtype());
}

void check_numel(const Buffer &buffer, int64_t needed, const char *what)
{
    if (buffer.numel() != needed)
        refuse("the ", what, " has ", buffer.numel(), " elements, but needs ", needed);
}

Counts counts_of(Place place, const Buffer &buffer, at::TensorList blocks)
{
    if (std::ssize(blocks) != place.size)
        refuse("a list needs a tensor for each of ", place.size, " ranks, not ", blocks.size());

    Counts counts;
    for (const at::Tensor &block : blocks)
        counts.push_back(buffer.count(block.numel()));
    return counts;
}

bool is_even(const Counts &counts)
{
    return std::all_of(counts.begin(), counts.end(), [&](size_t count) { return count == counts[0]; });
}

/* Checks the root's list against its own block. */
void check_root(Place place, const Buffer &whole, at::TensorList blocks, const Buffer &own, const char *what)
{
    if (!is_even(counts_of(place, whole, blocks)))
        refuse("the root's tensors must be of one size");
    check_numel(whole, own.numel() * place.size, what);
}

/* From sizes along the first dimension, which are even if there are none. */
Counts split_counts(Place place, const Buffer &buffer, const at::Tensor &tensor, at::IntArrayRef splits,
                    const char *what)
{
    if (!tensor.dim() || (splits.empty() && tensor.size(0) % place.size))
        refuse("a tensor of shape ", tensor.sizes(), " cannot be split among ", place.size, " ranks");
    if (splits.empty())
        return Counts(place.size, buffer.count() / place.size);

    const bool are_rows = std::all_of(splits.begin(), splits.end(),
                                      [&](int64_t rows) { return rows >= 0 && rows <= tensor.size(0); });
    if (std::ssize(splits) != place.size || !are_rows || c10::sum_integers(splits) != tensor.size(0))
        refuse("the ", what, "'s ", tensor.size(0), " rows cannot be split among ", place.size, " ranks as ",
               splits);

    Counts counts;
    for (const int64_t rows : splits)
        counts.push_back(buffer.count(rows * c10::multiply_integers(tensor.sizes().slice(1))));
    return counts;
}

/* Always a v form, since one rank's blocks may be even where another's are not. */
Call alltoallv(const Buffer &output, const Buffer &input, const Counts &received, const Counts &sent)
{
    check_dtypes(input, output);
    return {input, output, [=](colld_group *group, colld_request **request) {
                return colld_alltoallv(group, input.data(), sent.data(), nullptr, output.data(),
                                       received.data(), nullptr, input.type(), request);
            }};
}

Call allgather_even(Place place, const Buffer &output, const Buffer &input)
{
    check_dtypes(input, output);
    check_numel(output, input.numel() * place.size, "output");
    return {input, output, [=](colld_group *group, colld_request **request) {
                return colld_allgather(group, input.data(), output.data(), input.count(), input.type(),
                                       request);
            }};
}

Call reduce_scatter_even(Place place, const Buffer &output, const Buffer &input, colld_op op)
{
    check_dtypes(input, output);
    check_numel(input, output.numel() * place.size, "input");
    return {input, output, [=](colld_group *group, colld_request **request) {
                return colld_reduce_scatter(group, input.data(), output.data(), output.count(), input.type(),
                                            op, request);
            }};
}

size_t bytes_of(const Buffer &buffer)
{
    return static_cast<size_t>(buffer.numel()) * c10::elementSize(buffer.dtype());
}

} // namespace

Call barrier()
{
    return {.post = colld_barrier};
}

Call broadcast(Place place, const at::Tensor &tensor, int64_t root)
{
    const Buffer buffer = root == place.rank ? Buffer::input(tensor) : Buffer::output(tensor);
    return {{}, buffer, [=](colld_group *group, colld_request **request) {
                return colld_bcast(group, buffer.data(), buffer.count(), buffer.type(), root_of(root),
                                   request);
            }};
}

Call allreduce(const at::Tensor &tensor, const c10d::ReduceOp &op)
{
    const Buffer output = Buffer::in_place(tensor), input = operand(output, tensor, op);
    check_dtypes(input, output);
    return {input, output, [=, op = op_of(op, input)](colld_group *group, colld_request **request) {
                return colld_allreduce(group, input.data(), output.data(), input.count(), input.type(), op,
                                       request);
            }};
}

Call reduce(Place place, const at::Tensor &tensor, const c10d::ReduceOp &op, int64_t root)
{
    const Buffer own = root == place.rank ? Buffer::in_place(tensor) : Buffer::input(tensor);
    const Buffer input = operand(own, tensor, op);
    check_dtypes(input, own);
    return {input, own, [=, op = op_of(op, input)](colld_group *group, colld_request **request) {
                return colld_reduce(group, input.data(), own.data(), input.count(), input.type(), op,
                                    root_of(root), request);
            }};
}

Call allgather(Place place, at::TensorList outputs, const at::Tensor &tensor)
{
    const Buffer output = Buffer::output(outputs), input = Buffer::input(tensor);
    const Counts counts = counts_of(place, output, outputs);
    if (is_even(counts))
        return allgather_even(place, output, input);

    check_dtypes(input, output);
    return {input, output, [=](colld_group *group, colld_request **request) {
                return colld_allgatherv(group, input.data(), input.count(), output.data(), counts.data(),
                                        nullptr, input.type(), request);
            }};
}

Call allgather_single(Place place, const at::Tensor &output, const at::Tensor &input)
{
    return allgather_even(place, Buffer::output(output), Buffer::input(input));
}

Call gather(Place place, const TensorLists &outputs, const at::Tensor &tensor, int64_t root)
{
    const Buffer input = Buffer::input(tensor),
                 output = root == place.rank ? Buffer::output(only(outputs)) : Buffer();
    if (root == place.rank) {
        check_dtypes(input, output);
        check_root(place, output, outputs[0], input, "output");
    }
    return {input, output, [=](colld_group *group, colld_request **request) {
                return colld_gather(group, input.data(), output.data(), input.count(), input.type(),
                                    root_of(root), request);
            }};
}

Call scatter(Place place, const at::Tensor &tensor, const TensorLists &inputs, int64_t root)
{
    const Buffer output = Buffer::output(tensor),
                 input = root == place.rank ? Buffer::input(only(inputs)) : Buffer();
    if (root == place.rank) {
        check_dtypes(input, output);
        check_root(place, input, inputs[0], output, "input");
    }
    return {input, output, [=](colld_group *group, colld_request **request) {
                return colld_scatter(group, input.data(), output.data(), output.count(), output.type(),
                                     root_of(root), request);
            }};
}

Call reduce_scatter(Place place, const at::Tensor &tensor, at::TensorList inputs, const c10d::ReduceOp &op)
{
    const Buffer output = Buffer::output(tensor), input = operand(Buffer::input(inputs), inputs, op);
    const Counts counts = counts_of(place, input, inputs);
    if (is_even(counts))
        return reduce_scatter_even(place, output, input, op_of(op, input));

    check_dtypes(input, output);
    check_numel(output, inputs[place.rank].numel(), "output");
    return {input, output, [=, op = op_of(op, input)](colld_group *group, colld_request **request) {
                return colld_reduce_scatterv(group, input.data(), output.data(), counts.data(), input.type(),
                                             op, request);
            }};
}

Call reduce_scatter_single(Place place, const at::Tensor &output, const at::Tensor &tensor,
                           const c10d::ReduceOp &op)
{
    const Buffer input = operand(Buffer::input(tensor), tensor, op);
    return reduce_scatter_even(place, Buffer::output(output), input, op_of(op, input));
}

Call alltoall(Place place, at::TensorList outputs, at::TensorList inputs)
{
    const Buffer output = Buffer::output(outputs), input = Buffer::input(inputs);
    return alltoallv(output, input, counts_of(place, output, outputs), counts_of(place, input, inputs));
}

Call alltoall_single(Place place, const at::Tensor &to, const at::Tensor &from, at::IntArrayRef output_splits,
                     at::IntArrayRef input_splits)
{
    const Buffer output = Buffer::output(to), input = Buffer::input(from);
    return alltoallv(output, input, split_counts(place, output, to, output_splits, "output"),
                     split_counts(place, input, from, input_splits, "input"));
}

Call send(const at::Tensor &tensor, int peer, int tag)
{
    const Buffer input = Buffer::input(tensor);
    return {input, {}, [=](colld_group *group, colld_request **request) {
                return colld_send(group, input.data(), bytes_of(input), COLLD_BYTE, peer, tag, request);
            }};
}

Call recv(const at::Tensor &tensor, int peer, int tag)
{
    const Buffer output = Buffer::output(tensor);
    return {{}, output, [=](colld_group *group, colld_request **request) {
                return colld_recv(group, output.data(), bytes_of(output), COLLD_BYTE, peer, tag, request);
            }};
}

} // namespace colld::calls
