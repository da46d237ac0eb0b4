/* Tensors as libcolld's buffers. */
#include "buffer.hpp"

#include <ATen/EmptyTensor.h>

#include "error.hpp"
#include "gpu.hpp"

namespace colld
{
namespace
{

class SharedAllocator final : public c10::Allocator
{
  public:
    c10::DataPtr allocate(size_t bytes) override
    {
        void *memory = bytes ? colld_alloc(bytes) : nullptr;
        TORCH_CHECK_WITH(OutOfMemoryError, memory || !bytes, colld_last_error());
        return {memory, memory, colld_free, c10::kCPU};
    }

    void copy_data(void *to, const void *from, size_t bytes) const override
    {
        default_copy_data(to, from, bytes);
    }
};

void check_tensor(const at::Tensor &tensor)
{
    if (!tensor.is_cpu() && !tensor.is_cuda())
        refuse("a tensor is on ", tensor.device(),
               ", and colld takes only those on the CPU or a CUDA device");
    if (tensor.layout() != at::kStrided || tensor.is_quantized() || tensor.is_nested())
        refuse("a tensor is sparse, quantized or nested, and this call takes only dense ones");
    if (!tensor.numel())
        return;

    const size_t held = tensor.has_storage() ? tensor.storage().nbytes() : 0;
    if (!tensor.has_storage() || (held && !tensor.storage().data()))
        refuse("a tensor has no storage of its own; pass the tensor that holds the data");
    const size_t needed = at::detail::computeStorageNbytes(
        tensor.sizes(), tensor.strides(), tensor.itemsize(), static_cast<size_t>(tensor.storage_offset()));
    if (held < needed)
        refuse("a tensor needs ", needed, " bytes of storage, but that was resized to ", held);
}

bool is_plain(const at::Tensor &tensor)
{
    return tensor.is_contiguous() && !tensor.is_conj() && !tensor.is_neg();
}

at::Tensor stand_in_for(at::TensorList tensors)
{
    int64_t total = 0;
    for (const at::Tensor &tensor : tensors) {
        if (tensor.scalar_type() != tensors[0].scalar_type())
            refuse("a list needs tensors of one dtype, not of ", tensors[0].scalar_type(), " and ",
                   tensor.scalar_type());
        total += tensor.numel();
    }
    return tensors[0].is_cpu() ? empty_shared({total}, tensors[0].scalar_type())
                               : at::empty({total}, tensors[0].options());
}

/* Autograd does not see these copies, as it does not see a write by the daemon. */
void copy_blocks(at::TensorList tensors, const at::Tensor &flat, bool to_flat)
{
    const c10::InferenceMode unseen;
    int64_t start = 0;

    for (const at::Tensor &tensor : tensors) {
        const at::Tensor block = flat.narrow(0, start, tensor.numel()).view(tensor.sizes());
        if (to_flat)
            block.copy_(tensor);
        else
            tensor.variable_data().copy_(block);
        start += tensor.numel();
    }
}

} // namespace

/* Tensors can outlive static destructors, so the allocator is never destroyed. */
at::Tensor empty_shared(at::IntArrayRef shape, at::ScalarType dtype)
{
    static auto *const allocator = new SharedAllocator;
    return at::detail::empty_generic(shape, allocator, c10::DispatchKeySet(c10::DispatchKey::CPU), dtype,
                                     std::nullopt);
}

Buffer::Buffer(at::TensorList tensors, bool is_read, bool is_written)
{
    if (tensors.empty())
        refuse("a list of tensors is empty");
    for (const at::Tensor &tensor : tensors)
        check_tensor(tensor);

    const bool is_direct = tensors.size() == 1 && is_plain(tensors[0]);
    flat_ = is_direct ? tensors[0] : stand_in_for(tensors);
    if (!is_direct && is_read)
        copy_blocks(tensors, flat_, true);
    if (!is_direct && is_written)
        targets_ = tensors.vec();
    if (flat_.numel())
        data_ = is_written ? flat_.mutable_data_ptr() : const_cast<void *>(flat_.const_data_ptr());
}

Buffer Buffer::input(at::TensorList tensors)
{
    return {tensors, true, false};
}

Buffer Buffer::output(at::TensorList tensors)
{
    return {tensors, false, true};
}

Buffer Buffer::in_place(at::TensorList tensors)
{
    return {tensors, true, true};
}

colld_type Buffer::type() const
{
    static constexpr std::pair<at::ScalarType, colld_type> types[] = {
        {at::kFloat, COLLD_FLOAT32},
        {at::kBFloat16, COLLD_BFLOAT16},
        {at::kHalf, COLLD_FLOAT16},
        {at::kDouble, COLLD_FLOAT64},
        {at::kLong, COLLD_INT64},
        {at::kInt, COLLD_INT32},
        {at::kShort, COLLD_INT16},
        {at::kChar, COLLD_INT8},
        {at::kByte, COLLD_UINT8},
        {at::kUInt16, COLLD_UINT16},
        {at::kUInt32, COLLD_UINT32},
        {at::kUInt64, COLLD_UINT64},
        {at::kBool, COLLD_BOOL},
        {at::kComplexFloat, COLLD_COMPLEX64},
        {at::kComplexDouble, COLLD_COMPLEX128},
    };
    for (const auto &[theirs, ours] : types)
        if (theirs == dtype())
            return ours;
    return COLLD_BYTE;
}

size_t Buffer::count(int64_t elements) const
{
    return static_cast<size_t>(elements) * (type() == COLLD_BYTE ? flat_.itemsize() : 1);
}

size_t Buffer::private_bytes() const
{
    return data_ && flat_.storage().data_ptr().get_deleter() != colld_free ? flat_.nbytes() : 0;
}

void Buffer::deliver() const
{
    if (!targets_.empty())
        copy_blocks(targets_, flat_, false);
}

void Buffer::await_copies() const
{
    if (!targets_.empty() && flat_.is_cuda())
        current_stream(flat_.device()).synchronize();
}

} // namespace colld
