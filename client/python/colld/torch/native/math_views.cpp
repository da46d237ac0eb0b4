/* Lets conjugated and negated views reach the backend.
 *
 * PyTorch's dispatcher replaces such a view with a copy, unless the operator's schema says that it writes to
 * it. The schemas of c10d's operators do not, so a result would go to the copy and be lost. */
#include <torch/library.h>

#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "backend.hpp"

namespace colld
{
namespace
{

bool is_our_group(const c10::IValue &argument, c10::DeviceType device)
{
    if (!argument.isCustomClass() ||
        argument.type() != c10::getCustomClassType<c10::intrusive_ptr<c10d::ProcessGroup>>())
        return false;

    const auto group = argument.toCustomClass<c10d::ProcessGroup>();
    const std::vector<c10::Device> devices = group->getDeviceTypes();
    return std::count(devices.begin(), devices.end(), c10::Device(device)) &&
           dynamic_cast<Backend *>(group->getBackend(device).get());
}

/* Other backends still get copies. */
void dispatch_views(const c10::OperatorHandle &handle, c10::DispatchKeySet keys, torch::jit::Stack *stack)
{
    const auto arguments = stack->end() - std::ssize(handle.schema().arguments());
    const auto resolve = [](const at::Tensor &view) { return view.resolve_conj().resolve_neg(); };
    const c10::DeviceType device = c10::dispatchKeyToDeviceType(
        c10::toRuntimePerBackendFunctionalityKey(c10::DispatchKey::Dense, keys.highestBackendKey()));
    const bool is_ours = std::any_of(arguments, stack->end(),
                                     [&](const c10::IValue &each) { return is_our_group(each, device); });

    for (auto argument = arguments; argument != stack->end() && !is_ours; ++argument) {
        if (argument->isTensor())
            *argument = resolve(argument->toTensor());
        else if (argument->isTensorList())
            *argument = c10::fmap(argument->toTensorVector(), resolve);
    }
    handle.redispatchBoxed(
        keys - c10::DispatchKeySet({c10::DispatchKey::Conjugate, c10::DispatchKey::Negative}), stack);
}

void register_for(torch::Library &library)
{
    for (const char *name :
         {"allreduce_", "allreduce_coalesced_", "broadcast_", "reduce_", "_allgather_base_",
          "allgather_into_tensor_coalesced_", "scatter_", "reduce_scatter_", "_reduce_scatter_base_",
          "reduce_scatter_tensor_coalesced_", "alltoall_", "alltoall_base_", "recv_", "recv_any_source_"})
        library.impl(name, torch::CppFunction::makeFromBoxedFunction<&dispatch_views>());
}

} // namespace

TORCH_LIBRARY_IMPL(c10d, Conjugate, library)
{
    register_for(library);
}

TORCH_LIBRARY_IMPL(c10d, Negative, library)
{
    register_for(library);
}

} // namespace colld
