/* What Python sees of the backend. */
#include <pybind11/chrono.h>
#include <pybind11/stl.h>
#include <torch/csrc/utils/pybind.h>

#include "backend.hpp"

namespace py = pybind11;

namespace
{

py::list to_python(const colld::recorder::Shapes &shapes)
{
    py::list list;
    for (const auto &shape : shapes)
        list.append(
            py::make_tuple(std::vector(shape.sizes.begin(), shape.sizes.end()), c10::toString(shape.dtype)));
    return list;
}

void bind_records(py::module_ &module)
{
    using colld::recorder::Record;

    py::class_<Record>(module, "Record")
        .def_property_readonly("group_name", [](const Record &record) { return record.group->name; })
        .def_property_readonly("group_description",
                               [](const Record &record) { return record.group->description; })
        .def_property_readonly("global_ranks",
                               [](const Record &record) { return record.group->global_ranks; })
        .def_property_readonly("inputs", [](const Record &record) { return to_python(record.inputs); })
        .def_property_readonly("outputs", [](const Record &record) { return to_python(record.outputs); })
        .def_readonly("title", &Record::title)
        .def_readonly("is_message", &Record::is_message)
        .def_readonly("collectives", &Record::collectives)
        .def_readonly("messages", &Record::messages)
        .def_readonly("timeout_ms", &Record::timeout_ms)
        .def_readonly("id", &Record::id)
        .def_readonly("thread", &Record::thread)
        .def_readonly("created", &Record::created)
        .def_readonly("completed", &Record::completed);
    module.def("records", colld::recorder::records);
}

} // namespace

PYBIND11_MODULE(_native, module)
{
    using colld::Backend;

    const py::object base = py::module_::import("torch._C._distributed_c10d").attr("Backend");

    /* dist.split_group copies its parent's options. */
    py::class_<Backend::OwnOptions, c10::intrusive_ptr<Backend::OwnOptions>>(module, "Options",
                                                                             base.attr("Options"))
        .def("__deepcopy__", [](const Backend::OwnOptions &options, const py::dict & /*memo*/) {
            return c10::make_intrusive<Backend::OwnOptions>(options);
        });
    py::class_<Backend, c10::intrusive_ptr<Backend>>(module, "Backend", base)
        .def(py::init([](uintptr_t handle, std::string name, colld::Milliseconds timeout,
                         std::vector<int64_t> global_ranks) {
            /* NOLINTNEXTLINE(performance-no-int-to-ptr): ctypes gives a pointer as a number */
            return c10::make_intrusive<Backend>(reinterpret_cast<colld_group *>(handle), std::move(name),
                                                timeout, std::move(global_ranks));
        }))
        .def("_set_default_timeout", &Backend::set_timeout, py::call_guard<py::gil_scoped_release>())
        /* PyTorch calls this on the ranks that are not in a new group, if the world is bound to a GPU. */
        .def("perform_nocolor_split", [](const Backend & /*backend*/, const py::object & /*device*/) {})
        .def_property_readonly("options", &Backend::options);
    module.def("close_all", Backend::close_all, py::call_guard<py::gil_scoped_release>());
    module.def("empty", [](const std::vector<int64_t> &shape, at::ScalarType dtype) {
        return colld::empty_shared(shape, dtype);
    });
    bind_records(module);
}
