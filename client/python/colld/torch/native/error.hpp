/* colld's errors as C++ exceptions, which PyTorch turns into the classes of colld's Python package. */
#pragma once

#include <torch/csrc/Exceptions.h>

#include <string>

#include "colld.h"

namespace colld
{

/* It holds no Python object, so any thread may create, copy or destroy it without the GIL. */
class Error : public torch::PyTorchError
{
  public:
    Error(colld_status status, std::string message);

    /* PyTorch calls this with the GIL, when the exception reaches Python. */
    PyObject *python_type() override;

  private:
    colld_status status_;
};

/* Throws an ArgumentError whose message is the concatenation of `parts`. */
template <typename... Parts> [[noreturn]] void refuse(const Parts &...parts)
{
    throw Error(COLLD_ERR_ARGUMENT, c10::str(parts...));
}

/* Throws this thread's last error in libcolld, unless `status` is COLLD_OK. */
void check(colld_status status);

} // namespace colld
