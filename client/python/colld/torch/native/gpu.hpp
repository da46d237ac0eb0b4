/* Collectives on CUDA tensors, with the stream semantics of NCCL.
 *
 * A blocking operation goes on the caller's current stream. An asynchronous one goes on a stream of the
 * backend's, after the work that the current one has so far. Its wait() makes the current stream wait for it.
 * The host waits for neither, so an error is raised only by a later call; see stream_failure.
 *
 * This uses PyTorch's device-neutral interfaces, and so builds without CUDA. */
#pragma once

#include <c10/core/Event.h>

#include "work.hpp"

namespace colld
{

c10::Stream current_stream(c10::Device device);

/* Returns the cudaStream_t of the current stream. */
void *current_stream_handle(c10::Device device);

/* Returns a stream from PyTorch's pool. */
c10::Stream take_stream(c10::Device device);

/* Returns one future for the outputs of several, of which at least one is on this GPU. */
c10::intrusive_ptr<Future> join_futures(const std::vector<c10::intrusive_ptr<Future>> &futures,
                                        c10::Device device);

/* The point in a stream at which an operation ends. Until then, it keeps the caching allocator from giving
 * the operation's tensors to work on another stream. */
class StreamEnd
{
  public:
    StreamEnd(c10::Stream stream, std::vector<at::Tensor> tensors);

    /* Call this once the whole operation has been enqueued. */
    void record();

    /* Says that copies follow the calls. They may still be running when the calls have ended. */
    void expect_copies();

    bool has_passed() const;

    /* Makes the current stream wait. The tensors may then be reused on that. */
    void join();

    /* Lets go of the tensors when the calls have ended, although no stream has waited. */
    void release(bool has_failed);

    c10::Stream stream() const
    {
        return stream_;
    }

  private:
    std::vector<at::Tensor> take_tensors();

    const c10::Stream stream_;
    c10::Event event_{c10::kCUDA};
    bool has_copies_ = false;
    std::mutex mutex_;
    std::vector<at::Tensor> tensors_;
};

/* What the program gets for an operation in a stream. */
class GpuWork : public c10d::Work
{
  public:
    /* The operation's stream must be current. */
    GpuWork(c10::intrusive_ptr<colld::Work> calls, std::shared_ptr<StreamEnd> end,
            std::vector<at::Tensor> outputs);

    bool isCompleted() override;
    bool isSuccess() const override;
    std::exception_ptr exception() const override;
    /* With a timeout, the host waits too. */
    bool wait(Milliseconds timeout = kNoTimeout) override;
    void synchronize() override;
#if TORCH_IS_AT_LEAST(2, 10)
    void blockCurrentStream() override;
#endif
    std::vector<at::Tensor> result() override;
    c10::intrusive_ptr<Future> getFuture() override;
    uint64_t getSequencenumber() const override;
    void abort() override;

  private:
    const c10::intrusive_ptr<colld::Work> calls_;
    const std::shared_ptr<StreamEnd> end_;
    const std::vector<at::Tensor> outputs_;
    const c10::intrusive_ptr<Future> future_;
};

} // namespace colld
