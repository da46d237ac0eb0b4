/* Lets Ctrl-C end a wait. */
#include "interrupt.hpp"

#include <dlfcn.h>
#include <pybind11/pybind11.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "group.hpp"

namespace colld
{
namespace
{

/* How many SIGINTs have arrived, and how many had when the main thread last ran Python's handlers. */
std::atomic<unsigned> interrupts_arrived, interrupts_handled;
std::atomic<void (*)(int)> python_handler;

void count_interrupt(int number)
{
    python_handler.load()(number);
    interrupts_arrived++;
}

bool is_in_python(void (*handler)(int))
{
    Dl_info of_handler, of_python;
    return dladdr(reinterpret_cast<void *>(handler), &of_handler) &&
           dladdr(reinterpret_cast<void *>(PyErr_CheckSignals), &of_python) &&
           of_handler.dli_fbase == of_python.dli_fbase;
}

/* A handler of the program's own may want the wait to go on. */
bool sigint_raises()
{
    const pybind11::gil_scoped_acquire gil;
    const auto signal = pybind11::module_::import("signal");
    return signal.attr("getsignal")(SIGINT).is(signal.attr("default_int_handler"));
}

} // namespace

WithoutGil::WithoutGil() noexcept
    : saved_(Py_IsInitialized() && PyGILState_Check() ? PyEval_SaveThread() : nullptr)
{
}

WithoutGil::~WithoutGil()
{
    if (saved_)
        PyEval_RestoreThread(saved_);
}

void run_signal_handlers()
{
    if (gettid() != getpid())
        return;

    const pybind11::gil_scoped_acquire gil;
    if (!PyThreadState_Next(PyInterpreterState_ThreadHead(PyInterpreterState_Get())))
        colld_declare_all_waiting();
    interrupts_handled = interrupts_arrived.load();
    if (PyErr_CheckSignals() < 0)
        throw pybind11::error_already_set();
}

/* Each signal.signal() installs Python's handler again. No other handler is wrapped, since it might call
 * ours. */
void watch_for_interrupts()
{
    struct sigaction action = {};
    sigaction(SIGINT, nullptr, &action);
    if (action.sa_handler != count_interrupt && action.sa_handler != SIG_IGN &&
        action.sa_handler != SIG_DFL && is_in_python(action.sa_handler)) {
        python_handler = action.sa_handler;
        action.sa_handler = count_interrupt;
        sigaction(SIGINT, &action, nullptr);
    }
    if (interrupts_handled != interrupts_arrived)
        run_signal_handlers();
}

/* The main thread runs a pending call at the same points as signal handlers. */
bool InterruptWatch::is_main_thread_stuck()
{
    const unsigned arrived = interrupts_arrived;
    if (arrived == interrupts_handled)
        return false;
    if (asked_for_ == arrived)
        return std::chrono::steady_clock::now() - asked_at_ >= STEP && sigint_raises();

    asked_for_ = arrived;
    asked_at_ = std::chrono::steady_clock::now();
    Py_AddPendingCall(
        [](void *) {
            interrupts_handled = interrupts_arrived.load();
            return 0;
        },
        nullptr);
    return false;
}

Interrupted::Interrupted()
{
    msg = "interrupted while waiting for a collective";
}

PyObject *Interrupted::python_type()
{
    if (PyErr_CheckSignals() < 0)
        PyErr_Clear();
    return PyExc_KeyboardInterrupt;
}

} // namespace colld
