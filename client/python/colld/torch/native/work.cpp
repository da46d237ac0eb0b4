/* One operation of torch.distributed. */
#include "work.hpp"

#include "gpu.hpp"
#include "interrupt.hpp"
#include "progress.hpp"
#include "recorder.hpp"
#include "stream_failure.hpp"

namespace colld
{

std::optional<c10::Device> Operation::gpu() const
{
    for (const auto *tensors : {&inputs, &outputs})
        for (const at::Tensor &tensor : *tensors)
            if (tensor.is_cuda())
                return tensor.device();
    return std::nullopt;
}

void Operation::check_devices() const
{
    const std::optional<c10::Device> device = gpu();
    for (const auto *tensors : {&inputs, &outputs})
        for (const at::Tensor &tensor : *tensors)
            if (device && tensor.device() != *device)
                refuse("one tensor is on ", *device, " and another on ", tensor.device());
}

Work::Work(std::shared_ptr<Progress> progress, Operation operation, uint64_t sequence, uint64_t record)
    : c10d::Work(progress->group().place().rank, operation.type, operation.title, operation.inputs),
      progress_(std::move(progress)), operation_(std::move(operation)), sequence_(sequence), record_(record)
{
}

void Work::add(Call call, colld_request *request, bool attended)
{
    is_attended_ |= attended;
    calls_.push_back({std::move(call), request});
}

void Work::then(std::function<void()> step)
{
    last_step_ = std::move(step);
}

void Work::put_in_stream(std::shared_ptr<StreamEnd> end)
{
    stream_end_ = std::move(end);
    round_ = stream_failure::current_round();
    operation_.inputs.clear();
    operation_.outputs.clear();
}

void Work::leave_stream()
{
    stream_end_->release(first_error_ != nullptr);
    if (first_error_)
        progress_->fail_in_stream(first_error_, round_);
}

bool Work::drive(Milliseconds step)
{
    for (; finished_calls_ < calls_.size(); finished_calls_++) {
        const Posted &posted = calls_[finished_calls_];
        try {
            if (!progress_->group().wait(posted.request, step, operation_.timeout))
                return false;
            if (opType_ == c10d::OpType::RECV || opType_ == c10d::OpType::RECVANYSOURCE)
                source_ = colld_last_source();
            posted.call.output.deliver();
            posted.call.output.await_copies();
            if (last_step_ && !first_error_ && finished_calls_ + 1 == calls_.size())
                last_step_();
        } catch (...) {
            first_error_ = first_error_ ? first_error_ : std::current_exception();
        }
    }

    calls_.clear();
    if (stream_end_)
        leave_stream();
    recorder::finish(record_);
    finish(first_error_);
    return true;
}

bool Work::isCompleted()
{
    return progress_->advance(*this, Milliseconds(0));
}

void Work::await(Milliseconds timeout)
{
    using Clock = std::chrono::steady_clock;
    const auto deadline =
        timeout.count() > 0 ? Clock::now() + Milliseconds(to_timeout(timeout)) : Clock::time_point::max();

    while (!progress_->advance(
        *this, std::clamp(std::chrono::ceil<Milliseconds>(deadline - Clock::now()), Milliseconds(0), STEP))) {
        if (Clock::now() >= deadline)
            throw Error(COLLD_ERR_TIMEOUT,
                        c10::str("the wait timed out after ", timeout.count(), " ms; ask \"collctl why\""));
        run_signal_handlers();
    }
}

bool Work::wait(Milliseconds timeout)
{
    await(timeout);
    if (const std::exception_ptr error = exception())
        std::rethrow_exception(error);
    synchronize();
    return true;
}

int Work::sourceRank() const
{
    return source_;
}

std::vector<at::Tensor> Work::result()
{
    const WithoutGil unlocked;
    wait();
    return operation_.outputs;
}

c10::intrusive_ptr<Future> Work::getFuture()
{
    if (!isCompleted())
        watch_for_interrupts();

    std::unique_lock lock(mutex_);
    if (future_)
        return future_;
    future_ = c10::make_intrusive<Future>(c10::ListType::ofTensors());
    lock.unlock();

    progress_->settle_in_turn(*this);
    return future_;
}

void Work::settle()
{
    if (const std::exception_ptr error = exception())
        future_->setError(error);
    else
        future_->markCompleted(operation_.outputs);
}

uint64_t Work::getSequencenumber() const
{
    return sequence_;
}

void Work::abort()
{
    progress_->group().abort("one of its operations was aborted");
}

} // namespace colld
