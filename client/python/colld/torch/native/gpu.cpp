/* Collectives on CUDA tensors. */
#include "gpu.hpp"

#include <c10/core/StreamGuard.h>
#include <dlfcn.h>

#include "stream_failure.hpp"

namespace colld
{
namespace
{

const c10::impl::DeviceGuardImplInterface &cuda()
{
    return *c10::impl::getDeviceGuardImpl(c10::kCUDA);
}

} // namespace

c10::Stream current_stream(c10::Device device)
{
    return cuda().getStream(device);
}

/* Only PyTorch's builds for CUDA have this function of its stable interface. */
void *current_stream_handle(c10::Device device)
{
    static const auto find = reinterpret_cast<int32_t (*)(int32_t, void **)>(
        dlsym(RTLD_DEFAULT, "aoti_torch_get_current_cuda_stream"));
    void *handle = nullptr;
    if (!find || find(device.index(), &handle) != 0)
        refuse("this PyTorch has no CUDA stream for ", device);
    return handle;
}

c10::Stream take_stream(c10::Device device)
{
    return cuda().getStreamFromGlobalPool(device);
}

c10::intrusive_ptr<Future> join_futures(const std::vector<c10::intrusive_ptr<Future>> &futures,
                                        c10::Device device)
{
    const c10::StreamGuard guard(take_stream(device));
    c10::List<at::Tensor> outputs;
    for (const auto &future : futures) {
        future->wait();
        outputs.append(future->value().toTensorList());
    }

    auto all = c10::make_intrusive<Future>(c10::ListType::ofTensors(), std::vector{device});
    all->markCompleted(outputs);
    return all;
}

StreamEnd::StreamEnd(c10::Stream stream, std::vector<at::Tensor> tensors)
    : stream_(stream), tensors_(std::move(tensors))
{
}

void StreamEnd::record()
{
    event_.record(stream_);
}

void StreamEnd::expect_copies()
{
    has_copies_ = true;
}

bool StreamEnd::has_passed() const
{
    return event_.query();
}

/* Releasing a tensor can need the GIL, so that is not done under the mutex. */
std::vector<at::Tensor> StreamEnd::take_tensors()
{
    const std::lock_guard lock(mutex_);
    return std::exchange(tensors_, {});
}

void StreamEnd::join()
{
    event_.block(current_stream(stream_.device()));
    take_tensors();
}

/* A recorded stream delays a block's reuse until all its later work is done too, so that is the last resort.
 * Querying the event instead would spoil a graph that the program is capturing. */
void StreamEnd::release(bool has_failed)
{
    const std::vector<at::Tensor> tensors = take_tensors();
    if (!has_copies_ && !has_failed)
        return;
    for (const at::Tensor &tensor : tensors)
        if (tensor.is_cuda() && tensor.has_storage())
            cuda().recordDataPtrOnStream(tensor.storage().data_ptr(), stream_);
}

/* A future with a device is complete at once. Whoever uses its value makes their own stream wait. */
GpuWork::GpuWork(c10::intrusive_ptr<colld::Work> calls, std::shared_ptr<StreamEnd> end,
                 std::vector<at::Tensor> outputs)
    : c10d::Work(-1, calls->retrieveOpType()), calls_(std::move(calls)), end_(std::move(end)),
      outputs_(std::move(outputs)),
      future_(c10::make_intrusive<Future>(c10::ListType::ofTensors(), std::vector{end_->stream().device()}))
{
    future_->markCompleted(outputs_);
}

bool GpuWork::isCompleted()
{
    return calls_->isCompleted() && (calls_->exception() || end_->has_passed());
}

bool GpuWork::isSuccess() const
{
    return calls_->isSuccess();
}

std::exception_ptr GpuWork::exception() const
{
    return calls_->exception();
}

bool GpuWork::wait(Milliseconds timeout)
{
    synchronize();
    if (timeout.count() > 0)
        calls_->await(timeout);
    if (calls_->isCompleted() && calls_->exception())
        stream_failure::raise(calls_->exception());
    return true;
}

void GpuWork::synchronize()
{
    end_->join();
    c10d::Work::synchronize();
}

#if TORCH_IS_AT_LEAST(2, 10)
void GpuWork::blockCurrentStream()
{
    synchronize();
}
#endif

std::vector<at::Tensor> GpuWork::result()
{
    return outputs_;
}

c10::intrusive_ptr<Future> GpuWork::getFuture()
{
    return future_;
}

uint64_t GpuWork::getSequencenumber() const
{
    return calls_->getSequencenumber();
}

void GpuWork::abort()
{
    calls_->abort();
}

} // namespace colld
