/* The sum of sparse tensors, as DDP needs it for sparse embeddings. */
#pragma once

#include <ATen/ATen.h>

#include <functional>
#include <vector>

namespace colld
{

/* Gives `outputs[r]` the `input` of rank r, and returns when that is done. */
using Allgather = std::function<void(const std::vector<at::Tensor> &outputs, const at::Tensor &input)>;

/* Replaces each of a rank's tensors with the sum of all ranks' tensors. Gathers every rank's indices and
 * values, so its cost is that of two allgathers of all the nonzeros. */
void sum_sparse(at::TensorList tensors, int ranks, const Allgather &allgather);

} // namespace colld
