/* colld's errors as C++ exceptions. */
#include "error.hpp"

#include <pybind11/pybind11.h>

namespace colld
{

Error::Error(colld_status status, std::string message) : status_(status)
{
    msg = std::move(message);
}

/* The module keeps the class alive. */
PyObject *Error::python_type()
{
    return pybind11::module_::import("colld._errors").attr("class_of")(static_cast<int>(status_)).ptr();
}

void check(colld_status status)
{
    if (status != COLLD_OK)
        throw Error(status, colld_last_error());
}

} // namespace colld
