/* The operations of torch.distributed.
 *
 * As on Gloo, a rank may pass several tensors to broadcast, allreduce and reduce. They count as that many
 * ranks. */
#include "backend.hpp"
#include "sparse.hpp"

namespace colld
{
namespace
{

using c10d::OpType;
using Tensors = Backend::Tensors;
using WorkPtr = Backend::WorkPtr;

template <typename Options>
Operation operation(const char *title, OpType type, const Options &options, Tensors inputs, Tensors outputs)
{
    return {title, type, std::move(inputs), std::move(outputs), options.asyncOp, options.timeout};
}

Tensors flatten(const Backend::TensorLists &lists)
{
    Tensors tensors;
    for (const Tensors &list : lists)
        tensors.insert(tensors.end(), list.begin(), list.end());
    return tensors;
}

void check_pairs(const Tensors &outputs, const Tensors &inputs)
{
    if (outputs.size() != inputs.size())
        refuse("there are ", outputs.size(), " outputs for ", inputs.size(), " inputs");
}

/* Returns the one of a rank's tensors that takes part in the call. */
const at::Tensor &chosen(const Tensors &tensors, int64_t index)
{
    if (index < 0 || index >= std::ssize(tensors))
        refuse("there is no tensor ", index, " in a list of ", tensors.size());
    for (const at::Tensor &tensor : at::TensorList(tensors).slice(1))
        if (tensor.sizes() != tensors[0].sizes() || tensor.dtype() != tensors[0].dtype())
            refuse("a rank's tensors must have one shape and one dtype");
    return tensors[index];
}

/* Reduces a rank's other tensors into the chosen one, and returns that. */
const at::Tensor &reduce_locally(const Tensors &tensors, int64_t index, const c10d::ReduceOp &op)
{
    const at::Tensor &result = chosen(tensors, index);
    for (const at::Tensor &other : tensors) {
        if (&other == &result)
            continue;
        const at::NoGradGuard unseen;
        switch (op) {
        case c10d::ReduceOp::SUM:
            result.add_(other);
            break;
        case c10d::ReduceOp::PRODUCT:
            result.mul_(other);
            break;
        case c10d::ReduceOp::MIN:
            result.clamp_max_(other);
            break;
        case c10d::ReduceOp::MAX:
            result.clamp_min_(other);
            break;
        case c10d::ReduceOp::BAND:
            result.bitwise_and_(other);
            break;
        case c10d::ReduceOp::BOR:
            result.bitwise_or_(other);
            break;
        case c10d::ReduceOp::BXOR:
            result.bitwise_xor_(other);
            break;
        default:
            refuse("this op takes one tensor from each rank, not ", tensors.size());
        }
    }
    return result;
}

/* Returns a step that copies the chosen tensor to a rank's others, if it has any. */
std::function<void()> copy_to_others(const Tensors &tensors, int64_t index)
{
    if (tensors.size() < 2)
        return {};
    return [=] {
        const c10::InferenceMode unseen;
        for (const at::Tensor &tensor : tensors)
            tensor.copy_(tensors[index]);
    };
}

} // namespace

WorkPtr Backend::barrier(const c10d::BarrierOptions &options)
{
    return run(operation("colld:barrier", OpType::BARRIER, options, {}, {}), [] { return calls::barrier(); });
}

/* Any call that times out names a rank that it waited for. */
void Backend::monitoredBarrier(const c10d::BarrierOptions &options, bool /*waits_for_all*/)
{
    c10d::BarrierOptions blocking = options;
    blocking.asyncOp = false;
    barrier(blocking);
}

WorkPtr Backend::broadcast(Tensors &tensors, const c10d::BroadcastOptions &options)
{
    return run(
        operation("colld:broadcast", OpType::BROADCAST, options, tensors, tensors),
        [&] { return calls::broadcast(place_, chosen(tensors, options.rootTensor), options.rootRank); },
        copy_to_others(tensors, options.rootTensor));
}

WorkPtr Backend::allreduce(Tensors &tensors, const c10d::AllreduceOptions &options)
{
    if (!tensors.empty() && tensors[0].is_sparse())
        return allreduce_sparse(tensors, options);
    return run(
        operation("colld:all_reduce", OpType::ALLREDUCE, options, tensors, tensors),
        [&] { return calls::allreduce(reduce_locally(tensors, 0, options.reduceOp), options.reduceOp); },
        copy_to_others(tensors, 0));
}

/* Each allgather's sizes come from the one before it, so this blocks even if it is asynchronous. */
WorkPtr Backend::allreduce_sparse(Tensors &tensors, const c10d::AllreduceOptions &options)
{
    if (options.reduceOp.op_ != c10d::ReduceOp::SUM) {
        progress_->group().forfeit();
        refuse("on rank ", rank_, ", sparse tensors can only be summed");
    }
    sum_sparse(tensors, size_, [&](const Tensors &outputs, const at::Tensor &input) {
        run({"colld:all_gather", OpType::ALLGATHER, {input}, outputs, false, options.timeout},
            [&] { return calls::allgather(place_, outputs, input); });
    });
    return run({"colld:sparse_all_reduce", OpType::_ALLREDUCE_SPARSE, tensors, tensors, false}, 0,
               [](size_t) { return Call(); });
}

WorkPtr Backend::allreduce_coalesced(Tensors &tensors, const c10d::AllreduceCoalescedOptions &options)
{
    return run(operation("colld:all_reduce", OpType::ALLREDUCE_COALESCED, options, tensors, tensors),
               tensors.size(),
               [&](size_t index) { return calls::allreduce(tensors[index], options.reduceOp); });
}

WorkPtr Backend::reduce(Tensors &tensors, const c10d::ReduceOptions &options)
{
    return run(operation("colld:reduce", OpType::REDUCE, options, tensors, tensors), [&] {
        return calls::reduce(place_, reduce_locally(tensors, options.rootTensor, options.reduceOp),
                             options.reduceOp, options.rootRank);
    });
}

WorkPtr Backend::allgather(TensorLists &outputs, Tensors &inputs, const c10d::AllgatherOptions &options)
{
    return run(operation("colld:all_gather", OpType::ALLGATHER, options, inputs, flatten(outputs)),
               [&] { return calls::allgather(place_, only(outputs), only(inputs)); });
}

WorkPtr Backend::_allgather_base(at::Tensor &output, at::Tensor &input, const c10d::AllgatherOptions &options)
{
    return run(operation("colld:all_gather", OpType::_ALLGATHER_BASE, options, {input}, {output}),
               [&] { return calls::allgather_single(place_, output, input); });
}

/* `outputs` has a list for each rank, with a tensor for each input. */
WorkPtr Backend::allgather_coalesced(TensorLists &outputs, Tensors &inputs,
                                     const c10d::AllgatherOptions &options)
{
    return run(operation("colld:all_gather", OpType::ALLGATHER_COALESCED, options, inputs, flatten(outputs)),
               inputs.size(), [&](size_t index) {
                   Tensors blocks;
                   for (const Tensors &of_rank : outputs) {
                       check_pairs(of_rank, inputs);
                       blocks.push_back(of_rank[index]);
                   }
                   return calls::allgather(place_, blocks, inputs[index]);
               });
}

WorkPtr Backend::allgather_into_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                                 const c10d::AllgatherOptions &options)
{
    return run(operation("colld:all_gather", OpType::ALLGATHER_COALESCED, options, inputs, outputs),
               std::max(outputs.size(), inputs.size()), [&](size_t index) {
                   check_pairs(outputs, inputs);
                   return calls::allgather_single(place_, outputs[index], inputs[index]);
               });
}

WorkPtr Backend::gather(TensorLists &outputs, Tensors &inputs, const c10d::GatherOptions &options)
{
    return run(operation("colld:gather", OpType::GATHER, options, inputs, flatten(outputs)),
               [&] { return calls::gather(place_, outputs, only(inputs), options.rootRank); });
}

WorkPtr Backend::scatter(Tensors &outputs, TensorLists &inputs, const c10d::ScatterOptions &options)
{
    return run(operation("colld:scatter", OpType::SCATTER, options, flatten(inputs), outputs),
               [&] { return calls::scatter(place_, only(outputs), inputs, options.rootRank); });
}

WorkPtr Backend::reduce_scatter(Tensors &outputs, TensorLists &inputs,
                                const c10d::ReduceScatterOptions &options)
{
    return run(operation("colld:reduce_scatter", OpType::REDUCE_SCATTER, options, flatten(inputs), outputs),
               [&] { return calls::reduce_scatter(place_, only(outputs), only(inputs), options.reduceOp); });
}

WorkPtr Backend::_reduce_scatter_base(at::Tensor &output, at::Tensor &input,
                                      const c10d::ReduceScatterOptions &options)
{
    return run(operation("colld:reduce_scatter", OpType::_REDUCE_SCATTER_BASE, options, {input}, {output}),
               [&] { return calls::reduce_scatter_single(place_, output, input, options.reduceOp); });
}

WorkPtr Backend::reduce_scatter_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                                 const c10d::ReduceScatterOptions &options)
{
    return run(operation("colld:reduce_scatter", OpType::COALESCED, options, inputs, outputs),
               std::max(outputs.size(), inputs.size()), [&](size_t index) {
                   check_pairs(outputs, inputs);
                   return calls::reduce_scatter_single(place_, outputs[index], inputs[index],
                                                       options.reduceOp);
               });
}

WorkPtr Backend::alltoall(Tensors &outputs, Tensors &inputs, const c10d::AllToAllOptions &options)
{
    return run(operation("colld:all_to_all", OpType::ALLTOALL, options, inputs, outputs),
               [&] { return calls::alltoall(place_, outputs, inputs); });
}

WorkPtr Backend::alltoall_base(at::Tensor &output, at::Tensor &input, std::vector<int64_t> &output_splits,
                               std::vector<int64_t> &input_splits, const c10d::AllToAllOptions &options)
{
    return run(operation("colld:all_to_all", OpType::ALLTOALL_BASE, options, {input}, {output}),
               [&] { return calls::alltoall_single(place_, output, input, output_splits, input_splits); });
}

WorkPtr Backend::send(Tensors &tensors, int destination, int tag)
{
    return run({"colld:send", OpType::SEND, tensors, tensors},
               [&] { return calls::send(only(tensors), destination, tag); });
}

WorkPtr Backend::recv(Tensors &tensors, int source, int tag)
{
    return run({"colld:recv", OpType::RECV, tensors, tensors},
               [&] { return calls::recv(only(tensors), source, tag); });
}

WorkPtr Backend::recvAnysource(Tensors &tensors, int tag)
{
    return run({"colld:recvAnySource", OpType::RECVANYSOURCE, tensors, tensors},
               [&] { return calls::recv(only(tensors), COLLD_ANY_RANK, tag); });
}

} // namespace colld
