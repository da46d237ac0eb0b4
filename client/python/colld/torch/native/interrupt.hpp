/* Lets Ctrl-C end a wait.
 *
 * Python runs signal handlers only on its main thread, and only when asked. A wait of our own asks between
 * its steps. But PyTorch waits for a future, as in DDP's backward pass, where no signal reaches it. The
 * thread that completes futures therefore watches for SIGINT, and fails them if the main thread does not take
 * it. */
#pragma once

#include <torch/csrc/Exceptions.h>

#include <chrono>

namespace colld
{

/* Releases the GIL for its lifetime, if this thread holds it. */
class WithoutGil
{
  public:
    WithoutGil() noexcept;
    WithoutGil(const WithoutGil &) = delete;
    WithoutGil &operator=(const WithoutGil &) = delete;
    ~WithoutGil();

  private:
    PyThreadState *const saved_;
};

/* On the main thread, runs Python's pending signal handlers and throws what they raise. If Python has no
 * other thread, also calls colld_declare_all_waiting. Call it only between the steps of a wait, with no lock.
 */
void run_signal_handlers();

/* Call this before handing out a future that has not completed. May throw as run_signal_handlers does. */
void watch_for_interrupts();

/* One thread's view of SIGINT. */
class InterruptWatch
{
  public:
    /* Call this between the steps of a wait. Returns true if a KeyboardInterrupt has been due for a whole
     * STEP. */
    bool is_main_thread_stuck();

  private:
    unsigned asked_for_ = 0;
    std::chrono::steady_clock::time_point asked_at_;
};

/* Becomes the KeyboardInterrupt that is due, in place of the one that Python would raise next. */
class Interrupted : public torch::PyTorchError
{
  public:
    Interrupted();
    PyObject *python_type() override;
};

} // namespace colld
