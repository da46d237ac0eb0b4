/* Gives PyTorch's CPU build the device "cuda", on the stand-in driver. Load it before importing torch.
 *
 * Streams, events and plain copies are asynchronous, and the allocator reuses a block on its stream at once,
 * as the real ones do. Any other operator waits for the current stream, and runs on the CPU. */
#include <ATen/ATen.h>
#include <ATen/EmptyTensor.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <c10/core/CPUAllocator.h>
#include <torch/library.h>

#include <map>
#include <torch/csrc/distributed/c10d/reducer_timer.hpp>

#include "tests/gpu/cuda_api.h"

extern "C" {
CUDA_FUNCTIONS(CUDA_DECLARE)
}

namespace stand_in
{

const c10::Device gpu(c10::kCUDA, 0);
thread_local c10::StreamId current_id;

void check_driver(int error)
{
    TORCH_CHECK(!error, "CUDA error ", error);
}

/* As the CUDA runtime does, this gives a thread the context when it first needs one. */
void enter()
{
    thread_local const bool has_context = [] {
        void *context = nullptr;
        return !(cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context));
    }();
    TORCH_CHECK(has_context);
}

void *handle_of(c10::StreamId id)
{
    enter();
    return reinterpret_cast<void *>(id); /* NOLINT(performance-no-int-to-ptr) */
}

c10::Stream stream_of(c10::StreamId id)
{
    return c10::Stream(c10::Stream::UNSAFE, gpu, id);
}

class Allocator final : public c10::Allocator
{
  public:
    c10::DataPtr allocate(size_t bytes) override
    {
        const std::lock_guard lock(mutex);
        auto &cached = free_blocks[{current_id, bytes}];
        Block *block = cached.empty() ? new Block{current_id, bytes} : cached.back();
        enter();
        if (!cached.empty())
            cached.pop_back();
        else if (bytes)
            check_driver(cuMemAlloc_v2(&block->address, bytes));
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        return {reinterpret_cast<void *>(block->address), block, release, gpu};
    }

    void copy_data(void *to, const void *from, size_t bytes) const override
    {
        check_driver(cuMemcpyAsync(reinterpret_cast<uintptr_t>(to), reinterpret_cast<uintptr_t>(from), bytes,
                                   handle_of(current_id)));
    }

    /* A block that another stream has used is never reused. */
    static void record(const c10::DataPtr &data, const c10::Stream &stream)
    {
        const std::lock_guard lock(mutex);
        if (auto *block = data.cast_context<Block>(release))
            block->is_shared |= stream.id() != block->stream;
    }

  private:
    struct Block {
        c10::StreamId stream;
        size_t bytes;
        uint64_t address = 0;
        bool is_shared = false;
    };

    static void release(void *context)
    {
        const std::lock_guard lock(mutex);
        auto *block = static_cast<Block *>(context);
        if (!block->is_shared)
            free_blocks[{block->stream, block->bytes}].push_back(block);
    }

    static inline std::mutex mutex;
    static inline auto &free_blocks = *new std::map<std::pair<c10::StreamId, size_t>, std::vector<Block *>>;
};

Allocator *const allocator = new Allocator;

/* clang-format off */
struct Guard final : c10::impl::DeviceGuardImplInterface {
    c10::DeviceType type() const override { return c10::kCUDA; }
    c10::DeviceIndex deviceCount() const noexcept override { return 1; }
    c10::Device getDevice() const override { return gpu; }
    c10::Device exchangeDevice(c10::Device /*device*/) const override { return gpu; }
    void setDevice(c10::Device /*device*/) const override {}
    void uncheckedSetDevice(c10::Device /*device*/) const noexcept override {}
    c10::Stream getStream(c10::Device /*device*/) const override { return stream_of(current_id); }
    c10::Stream getDefaultStream(c10::Device /*device*/) const override { return stream_of(0); }
    c10::Stream exchangeStream(c10::Stream to) const override { return stream_of(std::exchange(current_id, to.id())); }
    bool queryStream(const c10::Stream &stream) const override { return is_done(cuStreamQuery(handle_of(stream.id()))); }
    bool queryEvent(void *event) const override { return !event || is_done(cuEventQuery(event)); }
    void destroyEvent(void *event, c10::DeviceIndex /*device*/) const noexcept override { cuEventDestroy_v2(event); }
    /* clang-format on */

    static bool is_done(int error)
    {
        check_driver(error == CU_NOT_READY ? 0 : error);
        return !error;
    }

    c10::Stream getNewStream(c10::Device /*device*/, int /*priority*/) const override
    {
        void *stream = nullptr;
        enter();
        check_driver(cuStreamCreate(&stream, CU_NON_BLOCKING));
        return stream_of(reinterpret_cast<c10::StreamId>(stream));
    }

    c10::Stream getStreamFromGlobalPool(c10::Device device, bool /*is_urgent*/) const override
    {
        static std::atomic<size_t> taken;
        static const std::vector<c10::Stream> pool =
            c10::fmap(std::vector<int>(32), [&](int priority) { return getNewStream(device, priority); });
        return pool[taken++ % pool.size()];
    }

    void record(void **event, const c10::Stream &stream, c10::DeviceIndex /*device*/,
                c10::EventFlag /*flag*/) const override
    {
        void *handle = handle_of(stream.id());
        check_driver(*event ? 0 : cuEventCreate(event, 0));
        check_driver(cuEventRecord(*event, handle));
    }

    void block(void *event, const c10::Stream &stream) const override
    {
        check_driver(event ? cuStreamWaitEvent(handle_of(stream.id()), event, 0) : 0);
    }

    void synchronizeStream(const c10::Stream &stream) const override
    {
        check_driver(cuStreamSynchronize(handle_of(stream.id())));
    }

    void synchronizeDevice(c10::DeviceIndex /*device*/) const override
    {
        enter();
        check_driver(cuCtxSynchronize());
    }

    void recordDataPtrOnStream(const c10::DataPtr &data, const c10::Stream &stream) const override
    {
        Allocator::record(data, stream);
    }
};

C10_REGISTER_GUARD_IMPL(CUDA, Guard);

/* The number of bytes from a tensor's first element to the end of its last. */
int64_t span_of(const at::Tensor &tensor)
{
    return static_cast<int64_t>(
        at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize()));
}

void copy_span(const at::Tensor &to, const at::Tensor &from)
{
    allocator->copy_data(to.data_ptr(), from.data_ptr(), span_of(to));
    if (to.is_cpu() || from.is_cpu())
        check_driver(cuStreamSynchronize(handle_of(current_id)));
}

at::Tensor host_copy(const at::Tensor &tensor)
{
    if (tensor.is_cpu())
        return tensor;
    at::Tensor copy = at::empty_strided(tensor.sizes(), tensor.strides(), tensor.scalar_type());
    copy_span(copy, tensor);
    copy._set_conj(tensor.is_conj());
    copy._set_neg(tensor.is_neg());
    return copy;
}

at::Tensor &copy(at::Tensor &to, const at::Tensor &from, bool /*non_blocking*/)
{
    if (!to.numel())
        return to;
    if (to.is_contiguous() && from.is_contiguous() && to.sizes() == from.sizes() &&
        to.dtype() == from.dtype() && to.is_conj() == from.is_conj() && to.is_neg() == from.is_neg()) {
        copy_span(to, from);
        return to;
    }
    const at::Tensor result = host_copy(to).copy_(host_copy(from));
    if (!to.is_cpu())
        copy_span(to, result);
    return to;
}

void resize_storage(const c10::Storage &storage, int64_t bytes)
{
    c10::DataPtr data = allocator->allocate(bytes);
    if (const size_t kept = std::min(storage.nbytes(), static_cast<size_t>(bytes)))
        allocator->copy_data(data.get(), storage.data(), kept);
    storage.set_data_ptr_noswap(std::move(data));
    storage.set_nbytes(bytes);
}

const at::Tensor &resize(const at::Tensor &tensor, at::IntArrayRef sizes,
                         std::optional<at::MemoryFormat> /*format*/)
{
    if (tensor.sizes() != sizes)
        tensor.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
    const int64_t needed = tensor.storage_offset() * tensor.element_size() + span_of(tensor);
    if (tensor.numel() && needed > static_cast<int64_t>(tensor.storage().nbytes()))
        resize_storage(tensor.storage(), needed);
    return tensor;
}

at::Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> dtype,
                 std::optional<at::Layout> /*layout*/, std::optional<at::Device> /*device*/,
                 std::optional<bool> /*pinned*/, std::optional<at::MemoryFormat> format)
{
    return at::detail::empty_generic(sizes, allocator, c10::DispatchKeySet(c10::DispatchKey::CUDA),
                                     c10::dtype_or_default(dtype), format);
}

at::Tensor empty_strided(at::IntArrayRef sizes, at::IntArrayRef strides, std::optional<at::ScalarType> dtype,
                         std::optional<at::Layout> /*layout*/, std::optional<at::Device> /*device*/,
                         std::optional<bool> /*pinned*/)
{
    return at::detail::empty_strided_generic(
        sizes, strides, allocator, c10::DispatchKeySet(c10::DispatchKey::CUDA), c10::dtype_or_default(dtype));
}

/* Views touch no data, so the CPU's kernels serve. */
void run_view(const c10::OperatorHandle &handle, torch::jit::Stack *stack)
{
    handle.callBoxedForDispatchKey(c10::DispatchKey::CPU, *stack);
}

void run_on_cpu(const c10::OperatorHandle &handle, torch::jit::Stack *stack)
{
    at::native::cpu_fallback(handle, stack, true);
}

TORCH_LIBRARY_IMPL(aten, CUDA, library)
{
    library.impl("empty.memory_format", empty);
    library.impl("empty_strided", empty_strided);
    library.impl("resize_", resize);
    library.impl("copy_", copy);
    library.impl("_copy_from_and_resize", [](const at::Tensor &from, const at::Tensor &to) {
        return to.resize_(from.sizes()).copy_(from);
    });
    library.impl("record_stream", [](at::Tensor &tensor, c10::Stream stream) {
        Allocator::record(tensor.storage().data_ptr(), stream);
    });
    for (const char *name : {"as_strided", "view", "_reshape_alias", "view_as_real", "view_as_complex"})
        library.impl(name, torch::CppFunction::makeFromBoxedFunction<&run_view>());
}

TORCH_LIBRARY_IMPL(_, CUDA, library)
{
    library.fallback(torch::CppFunction::makeFromBoxedFunction<&run_on_cpu>());
}

TORCH_LIBRARY(stand_in, library)
{
    library.def("resize_storage", [](c10::Storage storage, int64_t bytes) {
        resize_storage(c10::Storage(std::move(storage)), bytes);
    });
}

} // namespace stand_in

namespace at
{

/* clang-format off */
struct CUDAHooks final : CUDAHooksInterface {
    explicit CUDAHooks(CUDAHooksArgs /*unused*/) { c10::SetAllocator(kCUDA, stand_in::allocator); }
    void init() const override { stand_in::enter(); }
    bool isBuilt() const override { return true; }
    bool isAvailable() const override { return true; }
    bool hasCUDA() const override { return true; }
    bool hasPrimaryContext(DeviceIndex /*device*/) const override { return true; }
    DeviceIndex deviceCount() const override { return 1; }
    bool isPinnedPtr(const void * /*data*/) const override { return true; }
    std::string showConfig() const override { return ""; }
    Allocator *getPinnedMemoryAllocator() const override { return c10::GetCPUAllocator(); }
};
/* clang-format on */

REGISTER_CUDA_HOOKS(CUDAHooks);

} // namespace at

namespace c10d
{

/* DDP needs one for its statistics. */
struct NoTimer final : Timer {
    explicit NoTimer(c10::Device /*device*/)
    {
    }

    std::optional<int64_t> measureDifference(Event /*start*/, Event /*end*/) override
    {
        return std::nullopt;
    }
};

C10_REGISTER_TYPED_CLASS(TimerRegistry, c10::kCUDA, NoTimer);

} // namespace c10d

extern "C" int32_t aoti_torch_get_current_cuda_stream(int32_t /*device*/, void **stream)
{
    *stream = stand_in::handle_of(stand_in::current_id);
    return 0;
}
