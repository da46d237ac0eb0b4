/* One operation of torch.distributed, which is any number of libcolld's calls. */
#pragma once

#include <ATen/core/ivalue.h>
#include <torch/version.h>

#include <deque>
#include <torch/csrc/distributed/c10d/Work.hpp>

#include "group.hpp"

#define TORCH_IS_AT_LEAST(major, minor) \
    (TORCH_VERSION_MAJOR * 100 + TORCH_VERSION_MINOR >= (major)*100 + (minor))

namespace colld
{

class Progress;
class StreamEnd;

using Future = c10::ivalue::Future;

struct Operation {
    const char *title; /* for the profiler and the flight recorder */
    c10d::OpType type;
    std::vector<at::Tensor> inputs, outputs;
    bool is_async = true;
    Milliseconds timeout = c10d::kUnsetTimeout;

    bool is_message() const
    {
        return c10d::isP2POp(type);
    }

    /* Returns the device of its first CUDA tensor, if it has one. */
    std::optional<c10::Device> gpu() const;

    /* Throws an ArgumentError unless its tensors are on one device. */
    void check_devices() const;
};

class Work : public c10d::Work
{
  public:
    Work(std::shared_ptr<Progress> progress, Operation operation, uint64_t sequence, uint64_t record);

    /* These two are for before the work is given to Progress. `step` runs once the calls have succeeded. */
    void add(Call call, colld_request *request, bool attended);
    void then(std::function<void()> step);

    /* Likewise. The calls go in a stream, which also delivers their results. So the work keeps no tensors. */
    void put_in_stream(std::shared_ptr<StreamEnd> end);

    /* Waits for the end, and throws only if that does not come. A timeout here, unlike the group's, leaves
     * the work running. */
    void await(Milliseconds timeout);

    bool isCompleted() override;
    bool wait(Milliseconds timeout = kNoTimeout) override;
    int sourceRank() const override;
    std::vector<at::Tensor> result() override;
    c10::intrusive_ptr<Future> getFuture() override;
    uint64_t getSequencenumber() const override;
    void abort() override;

  private:
    friend class Progress;

    struct Posted {
        Call call;
        colld_request *request;
    };

    /* Waits up to `step` for each call, and stores their results. Returns true if the work has ended. Only
     * one thread may call it at a time. */
    bool drive(Milliseconds step);

    void leave_stream();

    /* Completes the future of work that has ended, which runs its callbacks. */
    void settle();

    const std::shared_ptr<Progress> progress_;
    Operation operation_;
    std::shared_ptr<StreamEnd> stream_end_;
    uint64_t round_ = 0; /* see stream_failure.hpp */
    const uint64_t sequence_, record_;
    std::vector<Posted> calls_;
    size_t finished_calls_ = 0;
    bool is_attended_ = false; /* it stands still unless a thread drives it */
    std::function<void()> last_step_;
    std::exception_ptr first_error_;
    std::atomic<int> source_ = COLLD_ANY_RANK;
    c10::intrusive_ptr<Future> future_; /* under mutex_ */

    /* Under the mutex of Progress. */
    bool is_driven_ = false, has_ended_ = false;
    std::chrono::steady_clock::time_point due_; /* when the background thread takes it over */
};

} // namespace colld
