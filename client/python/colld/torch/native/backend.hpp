/* colld as a backend of torch.distributed. PyTorch documents the methods that it overrides. */
#pragma once

#include <map>
#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "progress.hpp"
#include "recorder.hpp"

namespace colld
{

class Backend : public c10d::Backend
{
  public:
    using Tensors = std::vector<at::Tensor>;
    using TensorLists = std::vector<Tensors>;
    using WorkPtr = c10::intrusive_ptr<c10d::Work>;

    /* A class of its own, so that Python can be told how to copy it. */
    struct OwnOptions : Options {
        using Options::Options;
    };

    /* Takes ownership of `handle`, which has joined the colld group `name`. */
    Backend(colld_group *handle, std::string name, Milliseconds timeout, std::vector<int64_t> global_ranks);
    ~Backend() override;

    /* Gives every backend's unfinished work a few seconds, and then closes them all. Do not hold the GIL. */
    static void close_all();

    const std::string getBackendName() const override;
    void abort() override;
    void shutdown() override;
    void waitForPendingWorks() override;
    void setSequenceNumberForGroup() override;
    uint64_t getSequenceNumberForGroup() override;
    bool supportsTensorAlloc(c10::DeviceIndex device) override;
    at::Tensor allocateTensor(long size, at::TensorOptions options) override;
    void set_timeout(Milliseconds timeout);
    c10::intrusive_ptr<Options> options() const;

#if TORCH_IS_AT_LEAST(2, 9)
    void setTimeout(Milliseconds timeout) override;
    c10::intrusive_ptr<Options> getBackendOptions() override;
    bool supportsSplitting() const override;
    c10::intrusive_ptr<c10d::Backend> split(const c10::intrusive_ptr<c10d::Store> &store,
                                            const std::vector<int> &ranks,
                                            const c10::intrusive_ptr<Options> &options) override;
#endif
#if TORCH_IS_AT_LEAST(2, 10)
    bool supportsShrinking() const override;
    c10::intrusive_ptr<c10d::Backend> shrink(const std::vector<int64_t> &excluded, int flags,
                                             const c10::intrusive_ptr<Options> &options) override;
#endif

    WorkPtr barrier(const c10d::BarrierOptions &options) override;
    void monitoredBarrier(const c10d::BarrierOptions &options, bool waits_for_all) override;
    WorkPtr broadcast(Tensors &tensors, const c10d::BroadcastOptions &options) override;
    WorkPtr allreduce(Tensors &tensors, const c10d::AllreduceOptions &options) override;
    WorkPtr allreduce_sparse(Tensors &tensors, const c10d::AllreduceOptions &options) override;
    WorkPtr allreduce_coalesced(Tensors &tensors, const c10d::AllreduceCoalescedOptions &options) override;
    WorkPtr reduce(Tensors &tensors, const c10d::ReduceOptions &options) override;
    WorkPtr allgather(TensorLists &outputs, Tensors &inputs, const c10d::AllgatherOptions &options) override;
    WorkPtr _allgather_base(at::Tensor &output, at::Tensor &input,
                            const c10d::AllgatherOptions &options) override;
    WorkPtr allgather_coalesced(TensorLists &outputs, Tensors &inputs,
                                const c10d::AllgatherOptions &options) override;
    WorkPtr allgather_into_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                            const c10d::AllgatherOptions &options) override;
    WorkPtr gather(TensorLists &outputs, Tensors &inputs, const c10d::GatherOptions &options) override;
    WorkPtr scatter(Tensors &outputs, TensorLists &inputs, const c10d::ScatterOptions &options) override;
    WorkPtr reduce_scatter(Tensors &outputs, TensorLists &inputs,
                           const c10d::ReduceScatterOptions &options) override;
    WorkPtr _reduce_scatter_base(at::Tensor &output, at::Tensor &input,
                                 const c10d::ReduceScatterOptions &options) override;
    WorkPtr reduce_scatter_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                            const c10d::ReduceScatterOptions &options) override;
    WorkPtr alltoall(Tensors &outputs, Tensors &inputs, const c10d::AllToAllOptions &options) override;
    WorkPtr alltoall_base(at::Tensor &output, at::Tensor &input, std::vector<int64_t> &output_splits,
                          std::vector<int64_t> &input_splits, const c10d::AllToAllOptions &options) override;
    WorkPtr send(Tensors &tensors, int destination, int tag) override;
    WorkPtr recv(Tensors &tensors, int source, int tag) override;
    WorkPtr recvAnysource(Tensors &tensors, int tag) override;
    void startCoalescing() override;
    WorkPtr endCoalescing() override;

  private:
    /* Posts describe(0) to describe(calls - 1), and waits for them unless the operation is asynchronous.
     * Every call takes its turn even if one fails, as it does on the other ranks. `last_step` is as for
     * Work::then. */
    WorkPtr run(Operation operation, size_t calls, c10::function_ref<Call(size_t)> describe,
                std::function<void()> last_step = {});
    WorkPtr run(Operation operation, c10::function_ref<Call()> describe,
                std::function<void()> last_step = {});
    WorkPtr run_on_host(Operation operation, size_t calls, c10::function_ref<Call(size_t)> describe,
                        std::function<void()> last_step);
    WorkPtr run_in_stream(Operation operation, c10::Device gpu, size_t calls,
                          c10::function_ref<Call(size_t)> describe, const std::function<void()> &last_step);
    c10::Stream choose_stream(c10::Device gpu, bool is_async);
    c10::intrusive_ptr<Work> new_work(Operation operation);
    Call describe_or_forfeit(bool is_message, c10::function_ref<Call()> describe);
    void abort_if_interrupted(c10::function_ref<void()> wait);
    void abort_if_gpu_fails(c10::function_ref<void()> step);
    void post(Work &work, bool is_message, bool blocks, c10::function_ref<Call()> describe);
    std::exception_ptr post_all(size_t calls, c10::function_ref<void(size_t)> post_one);
    c10::intrusive_ptr<c10d::Backend> join_subgroup(const std::string &purpose, const std::vector<int> &ranks,
                                                    Milliseconds timeout);

    const std::string name_;
    const Place place_;
    const std::shared_ptr<Progress> progress_;
    const c10::intrusive_ptr<Options> options_;

    std::mutex mutex_; /* protects the fields below */
    std::shared_ptr<const recorder::GroupLabel> label_;
    uint64_t collectives_ = 0, messages_ = 0;
    std::map<std::vector<int>, uint64_t> splits_; /* how many there have been, for each list of ranks */
    std::unordered_map<c10::Device, c10::Stream> streams_; /* for asynchronous operations */
    std::optional<std::vector<WorkPtr>> batch_; /* while coalescing */
};

} // namespace colld
