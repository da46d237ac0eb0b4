/* From the tensors of torch.distributed's operations to libcolld's calls. libcolld knows nothing of a
 * buffer's size, so these functions check it, and throw an ArgumentError. */
#pragma once

#include <functional>
#include <torch/csrc/distributed/c10d/Types.hpp>

#include "buffer.hpp"
#include "error.hpp"

namespace colld
{

/* One call of libcolld, ready to post. */
struct Call {
    Buffer input, output;
    std::function<colld_status(colld_group *, colld_request **)> post;
};

/* This rank's place in a group. */
struct Place {
    int rank, size;
};

/* Returns the only item of a list that has one for each of a rank's devices. */
template <typename Item> const Item &only(const std::vector<Item> &items)
{
    if (items.size() != 1)
        refuse("this call takes one tensor from each rank, not ", items.size());
    return items[0];
}

namespace calls
{

using TensorLists = std::vector<std::vector<at::Tensor>>;

Call barrier();
Call broadcast(Place place, const at::Tensor &tensor, int64_t root);
Call allreduce(const at::Tensor &tensor, const c10d::ReduceOp &op);
Call reduce(Place place, const at::Tensor &tensor, const c10d::ReduceOp &op, int64_t root);
Call allgather(Place place, at::TensorList outputs, const at::Tensor &input);
Call allgather_single(Place place, const at::Tensor &output, const at::Tensor &input);
Call gather(Place place, const TensorLists &outputs, const at::Tensor &input, int64_t root);
Call scatter(Place place, const at::Tensor &output, const TensorLists &inputs, int64_t root);
Call reduce_scatter(Place place, const at::Tensor &output, at::TensorList inputs, const c10d::ReduceOp &op);
Call reduce_scatter_single(Place place, const at::Tensor &output, const at::Tensor &input,
                           const c10d::ReduceOp &op);
Call alltoall(Place place, at::TensorList outputs, at::TensorList inputs);
Call alltoall_single(Place place, const at::Tensor &output, const at::Tensor &input,
                     at::IntArrayRef output_splits, at::IntArrayRef input_splits);

/* A message is sent as bytes, so its ends may differ in dtype and shape, as on Gloo. */
Call send(const at::Tensor &tensor, int peer, int tag);
Call recv(const at::Tensor &tensor, int peer, int tag);

} // namespace calls
} // namespace colld
