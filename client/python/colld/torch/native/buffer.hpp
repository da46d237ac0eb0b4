/* Tensors, and lists of them, as the buffers that libcolld takes. */
#pragma once

#include <ATen/ATen.h>

#include <vector>

#include "colld.h"

namespace colld
{

/* As at::empty on the CPU, in memory from colld_alloc. */
at::Tensor empty_shared(at::IntArrayRef shape, at::ScalarType dtype);

/* Elements that lie back to back. The constructors throw an ArgumentError for a tensor that is neither
 * on the CPU nor on a CUDA device. They make a copy unless there is one contiguous tensor. On a GPU, all
 * copies go on the current stream. */
class Buffer
{
  public:
    /* No buffer. */
    Buffer() = default;

    static Buffer input(at::TensorList tensors);
    static Buffer output(at::TensorList tensors);
    /* An output that also holds the tensors' data. */
    static Buffer in_place(at::TensorList tensors);

    void *data() const
    {
        return data_;
    }

    int64_t numel() const
    {
        return flat_.numel();
    }

    at::ScalarType dtype() const
    {
        return flat_.scalar_type();
    }

    /* A dtype that colld lacks is moved as bytes. */
    colld_type type() const;

    /* Converts a number of elements to a count of type(). */
    size_t count(int64_t elements) const;

    size_t count() const
    {
        return count(numel());
    }

    /* Returns how many bytes libcolld would copy to post an asynchronous call on this buffer. */
    size_t private_bytes() const;

    bool stands_in() const
    {
        return !targets_.empty();
    }

    /* Copies a result to the caller's tensors, if this stands in for them. */
    void deliver() const;

    /* On a GPU, waits for the current stream if this stands in for the caller's tensors. */
    void await_copies() const;

  private:
    Buffer(at::TensorList tensors, bool is_read, bool is_written);

    at::Tensor flat_;
    void *data_ = nullptr;
    std::vector<at::Tensor> targets_;
};

} // namespace colld
