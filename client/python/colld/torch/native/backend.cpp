/* A backend's lifetime, and how it runs an operation. operations.cpp has the operations. */
#include "backend.hpp"

#include <c10/core/StreamGuard.h>
#include <c10/util/ScopeExit.h>
#include <torch/csrc/utils/pybind.h>

#include <numeric>

#include "gpu.hpp"
#include "interrupt.hpp"
#include "stream_failure.hpp"

namespace colld
{
namespace
{

/* A rank that is ending on an error must not wait for calls that the others will never make. */
constexpr std::chrono::seconds EXIT_TIMEOUT{10};

/* From this size, having a thread stream private memory is faster than copying it all before and after. */
constexpr size_t ATTENDED_BYTES_MIN = size_t{1} << 20;

/* Under the GIL. */
std::vector<std::weak_ptr<Progress>> &open_groups()
{
    static auto *const groups = new std::vector<std::weak_ptr<Progress>>;
    return *groups;
}

/* The work between startCoalescing and endCoalescing. */
class Batch : public c10d::Work
{
  public:
    Batch(int rank, std::vector<Backend::WorkPtr> parts)
        : c10d::Work(rank, c10d::OpType::COALESCED), parts_(std::move(parts))
    {
    }

    bool isCompleted() override
    {
        return std::all_of(parts_.begin(), parts_.end(),
                           [](const auto &part) { return part->isCompleted(); });
    }

    bool wait(Milliseconds timeout) override
    {
        return std::all_of(parts_.begin(), parts_.end(),
                           [&](const auto &part) { return part->wait(timeout); });
    }

    c10::intrusive_ptr<Future> getFuture() override
    {
        c10::List<c10::intrusive_ptr<Future>> futures(c10::FutureType::create(c10::ListType::ofTensors()));
        for (const auto &part : parts_)
            futures.push_back(part->getFuture());
        for (const c10::intrusive_ptr<Future> future : futures)
            if (!future->devices().empty())
                return join_futures(futures.vec(), future->devices()[0]);
        return c10::collectAll(futures)->then(
            [futures](Future & /*all*/) {
                c10::List<at::Tensor> outputs;
                for (const c10::intrusive_ptr<Future> future : futures)
                    outputs.append(future->value().toTensorList());
                return outputs;
            },
            c10::ListType::ofTensors());
    }

  private:
    const std::vector<Backend::WorkPtr> parts_;
};

} // namespace

Backend::Backend(colld_group *handle, std::string name, Milliseconds timeout,
                 std::vector<int64_t> global_ranks)
    : c10d::Backend(colld_rank(handle), colld_size(handle)), name_(std::move(name)), place_{rank_, size_},
      progress_(std::make_shared<Progress>(handle, timeout)),
      options_(c10::make_intrusive<OwnOptions>("colld", timeout))
{
    if (global_ranks.empty()) {
        global_ranks.resize(size_);
        std::iota(global_ranks.begin(), global_ranks.end(), 0);
    }
    label_ =
        std::make_shared<recorder::GroupLabel>(recorder::GroupLabel{.global_ranks = std::move(global_ranks)});
    init();
    progress_->start();

    const pybind11::gil_scoped_acquire gil;
    std::erase_if(open_groups(), [](const auto &group) { return group.expired(); });
    open_groups().push_back(progress_);
}

Backend::~Backend()
{
    const WithoutGil unlocked;
    progress_->close();
}

void Backend::close_all()
{
    std::vector<std::shared_ptr<Progress>> groups;
    {
        const pybind11::gil_scoped_acquire gil;
        for (const auto &group : open_groups())
            if (const auto open = group.lock())
                groups.push_back(open);
    }

    const auto close = c10::make_scope_exit([&] {
        for (const auto &group : groups)
            group->close();
    });
    const auto deadline = std::chrono::steady_clock::now() + EXIT_TIMEOUT;
    for (const auto &group : groups)
        group->drain_for_exit(deadline);
}

const std::string Backend::getBackendName() const
{
    return "colld";
}

void Backend::abort()
{
    stream_failure::end_round();
    progress_->group().abort("its process group was aborted");
    progress_->close();
}

void Backend::shutdown()
{
    progress_->drain_for_exit(std::chrono::steady_clock::time_point::max());
    progress_->close();
    if (stream_failure::is_unnoticed())
        progress_->raise_stream_failure();
}

void Backend::waitForPendingWorks()
{
    progress_->drain();
    progress_->raise_stream_failure();
}

/* Every rank counts from 0. */
void Backend::setSequenceNumberForGroup()
{
}

uint64_t Backend::getSequenceNumberForGroup()
{
    const std::lock_guard lock(mutex_);
    return collectives_;
}

bool Backend::supportsTensorAlloc(c10::DeviceIndex /*device*/)
{
    return true;
}

at::Tensor Backend::allocateTensor(long size, at::TensorOptions options)
{
    return options.device().is_cpu() ? empty_shared({size}, options.dtype().toScalarType())
                                     : at::empty({size}, options);
}

void Backend::set_timeout(Milliseconds timeout)
{
    progress_->group().set_timeout(timeout);
    const std::lock_guard lock(mutex_);
    options_->timeout = timeout;
}

c10::intrusive_ptr<c10d::Backend::Options> Backend::options() const
{
    return options_;
}

/* `ranks` includes this one. Ranks meet only if they agree on `ranks` and `purpose`. */
c10::intrusive_ptr<c10d::Backend> Backend::join_subgroup(const std::string &purpose,
                                                         const std::vector<int> &ranks, Milliseconds timeout)
{
    const size_t hash = std::hash<std::string>()(c10::str(name_, " ", purpose, " ", c10::Join(",", ranks)));
    const std::string name = c10::str(name_.substr(0, name_.find('~')), "~", hash);

    std::vector<int64_t> global_ranks;
    global_ranks.reserve(ranks.size());
    for (const std::lock_guard lock(mutex_); const int rank : ranks)
        global_ranks.push_back(label_->global_ranks.at(rank));

    const pybind11::gil_scoped_acquire gil;
    const auto rank = std::find(ranks.begin(), ranks.end(), rank_) - ranks.begin();
    return pybind11::module_::import("colld.torch._joining")
        .attr("join")(name, rank, ranks.size(), static_cast<double>(to_timeout(timeout)) / 1000, global_ranks)
        .cast<c10::intrusive_ptr<Backend>>();
}

#if TORCH_IS_AT_LEAST(2, 9)
void Backend::setTimeout(Milliseconds timeout)
{
    set_timeout(timeout);
}

c10::intrusive_ptr<c10d::Backend::Options> Backend::getBackendOptions()
{
    return options_;
}

bool Backend::supportsSplitting() const
{
    return true;
}

c10::intrusive_ptr<c10d::Backend> Backend::split(const c10::intrusive_ptr<c10d::Store> & /*store*/,
                                                 const std::vector<int> &ranks,
                                                 const c10::intrusive_ptr<Options> &options)
{
    if (std::find(ranks.begin(), ranks.end(), rank_) == ranks.end())
        return nullptr;

    /* PyTorch's name for the group can differ between ranks, since it counts the groups that each is in. */
    std::unique_lock lock(mutex_);
    const uint64_t number = ++splits_[ranks];
    lock.unlock();
    return join_subgroup(c10::str("split ", number), ranks, options->timeout);
}
#endif

#if TORCH_IS_AT_LEAST(2, 10)
bool Backend::supportsShrinking() const
{
    return true;
}

/* The excluded ranks may be alive, and need not take part. So this is a join, not a colld_shrink. It leaves
 * the old group first, because other survivors may still be waiting there for this rank. */
c10::intrusive_ptr<c10d::Backend> Backend::shrink(const std::vector<int64_t> &excluded, int flags,
                                                  const c10::intrusive_ptr<Options> &options)
{
    constexpr int SHRINK_ABORT = 1;
    std::vector<int> ranks;
    for (int rank = 0; rank < size_; rank++)
        if (std::find(excluded.begin(), excluded.end(), rank) == excluded.end())
            ranks.push_back(rank);

    stream_failure::end_round();
    if (!(flags & SHRINK_ABORT))
        progress_->drain();
    progress_->close();
    return join_subgroup("shrink", ranks, (options ? options : options_)->timeout);
}
#endif

void Backend::startCoalescing()
{
    const std::lock_guard lock(mutex_);
    batch_.emplace();
}

Backend::WorkPtr Backend::endCoalescing()
{
    const std::lock_guard lock(mutex_);
    return c10::make_intrusive<Batch>(rank_,
                                      std::exchange(batch_, std::nullopt).value_or(std::vector<WorkPtr>()));
}

/* PyTorch names a group only after it has created the backend. */
c10::intrusive_ptr<Work> Backend::new_work(Operation operation)
{
    std::unique_lock lock(mutex_);
    if (label_->name != pg_uid_ || label_->description != pg_desc_)
        label_ = std::make_shared<recorder::GroupLabel>(
            recorder::GroupLabel{pg_uid_, pg_desc_, label_->global_ranks});

    const uint64_t sequence = ++(operation.is_message() ? messages_ : collectives_);
    const uint64_t record =
        recorder::start({label_, operation.title, operation.is_message(), collectives_, messages_,
                         (operation.timeout.count() > 0 ? operation.timeout : options_->timeout).count(),
                         recorder::shapes_of(operation.inputs), recorder::shapes_of(operation.outputs)});
    lock.unlock();
    return c10::make_intrusive<Work>(progress_, std::move(operation), sequence, record);
}

/* Nothing may write to the tensors of a blocking operation after it has returned. An operation that has
 * posted only some of its calls cannot go on either. */
void Backend::abort_if_interrupted(c10::function_ref<void()> wait)
{
    try {
        wait();
    } catch (const pybind11::error_already_set &) {
        progress_->group().abort("it was interrupted in a blocking call");
        progress_->drain();
        throw;
    }
}

/* The other ranks must not wait for a call that this one will never post. */
void Backend::abort_if_gpu_fails(c10::function_ref<void()> step)
{
    try {
        step();
    } catch (const c10::Error &error) {
        progress_->group().abort(
            c10::str("it could not use its GPU: ", error.what_without_backtrace()).c_str());
        throw;
    }
}

/* A message that cannot be described is never started, so its peer keeps waiting. */
Call Backend::describe_or_forfeit(bool is_message, c10::function_ref<Call()> describe)
{
    try {
        return describe();
    } catch (const std::exception &error) {
        if (!is_message)
            progress_->group().forfeit();
        if (!dynamic_cast<const Error *>(&error))
            throw;
        refuse("on rank ", rank_, ", ", error.what());
    }
}

/* No message is attended, since several can depend on one another, and there is one thread to drive them. */
void Backend::post(Work &work, bool is_message, bool blocks, c10::function_ref<Call()> describe)
{
    Call call = describe_or_forfeit(is_message, describe);
    const size_t copied = std::max(call.input.private_bytes(), call.output.private_bytes());
    const bool attended = blocks || (!is_message && copied >= ATTENDED_BYTES_MIN);
    colld_request *request = progress_->group().post(call, attended);
    work.add(std::move(call), request, attended);
}

/* Returns the error of the first call that could not be posted. */
std::exception_ptr Backend::post_all(size_t calls, c10::function_ref<void(size_t)> post_one)
{
    std::exception_ptr first_error;
    for (size_t index = 0; index < calls; index++) {
        if (index)
            progress_->group().await_room();
        try {
            post_one(index);
        } catch (...) {
            first_error = first_error ? first_error : std::current_exception();
        }
    }
    return first_error;
}

/* A stream would run messages one at a time, and ranks that both send first would deadlock. So for a message
 * on a GPU, the host waits for the current stream instead. */
Backend::WorkPtr Backend::run_on_host(Operation operation, size_t calls,
                                      c10::function_ref<Call(size_t)> describe,
                                      std::function<void()> last_step)
{
    const bool blocks = !operation.is_async, is_message = operation.is_message();
    const std::optional<c10::Device> gpu = operation.gpu();
    if (blocks)
        abort_if_interrupted([&] { progress_->drain(); });
    else if (!is_message)
        progress_->group().await_room();
    progress_->raise_stream_failure();

    const auto work = new_work(std::move(operation));
    const auto post_one = [&](size_t index) {
        post(*work, is_message, blocks, [&] {
            Call call = describe(index);
            if (gpu)
                abort_if_gpu_fails([&] { current_stream(*gpu).synchronize(); });
            return call;
        });
    };
    abort_if_interrupted([&] {
        std::exception_ptr error;
        {
            const auto track = c10::make_scope_exit([&] { progress_->add(work); });
            error = post_all(calls, post_one);
            if (!error)
                work->then(std::move(last_step));
        }
        if (blocks && error)
            progress_->drain();
        if (error)
            std::rethrow_exception(error);
        if (blocks)
            work->wait();
    });
    return work;
}

c10::Stream Backend::choose_stream(c10::Device gpu, bool is_async)
{
    if (!is_async)
        return current_stream(gpu);

    std::optional<c10::Stream> own;
    abort_if_gpu_fails([&] {
        std::unique_lock lock(mutex_);
        const auto found = streams_.find(gpu);
        own = found != streams_.end() ? found->second : take_stream(gpu);
        streams_.emplace(gpu, *own);
        lock.unlock();

        c10::Event ready(c10::kCUDA);
        ready.record(current_stream(gpu));
        ready.block(*own);
    });
    return *own;
}

Backend::WorkPtr Backend::run_in_stream(Operation operation, c10::Device gpu, size_t calls,
                                        c10::function_ref<Call(size_t)> describe,
                                        const std::function<void()> &last_step)
{
    progress_->raise_stream_failure();
    const c10::StreamGuard guard(choose_stream(gpu, operation.is_async));
    Tensors in_use = operation.is_async ? operation.inputs : Tensors();
    if (operation.is_async)
        in_use.insert(in_use.end(), operation.outputs.begin(), operation.outputs.end());
    const auto end = std::make_shared<StreamEnd>(guard.current_stream(), std::move(in_use));

    const auto work = new_work(operation);
    work->put_in_stream(end);
    const auto track = c10::make_scope_exit([&] { progress_->add(work); });
    const auto post_one = [&](size_t index) {
        void *stream = nullptr;
        const Call call = describe_or_forfeit(false, [&] {
            operation.check_devices();
            stream = current_stream_handle(gpu);
            return describe(index);
        });
        work->add({}, progress_->group().post(call, false, stream), false);
        if (call.output.stands_in() || last_step)
            end->expect_copies();
        call.output.deliver();
    };

    if (const std::exception_ptr error = post_all(calls, post_one))
        std::rethrow_exception(error);
    if (last_step)
        last_step();
    end->record();
    return c10::make_intrusive<GpuWork>(work, end, std::move(operation.outputs));
}

Backend::WorkPtr Backend::run(Operation operation, size_t calls, c10::function_ref<Call(size_t)> describe,
                              std::function<void()> last_step)
{
    const std::optional<c10::Device> gpu = operation.is_message() ? std::nullopt : operation.gpu();
    WorkPtr work = gpu ? run_in_stream(std::move(operation), *gpu, calls, describe, last_step)
                       : run_on_host(std::move(operation), calls, describe, std::move(last_step));

    const std::lock_guard lock(mutex_);
    if (batch_)
        batch_->push_back(work);
    return work;
}

Backend::WorkPtr Backend::run(Operation operation, c10::function_ref<Call()> describe,
                              std::function<void()> last_step)
{
    return run(
        std::move(operation), 1, [&](size_t) { return describe(); }, std::move(last_step));
}

} // namespace colld
