/* Makes sure that a program learns of a failure in a stream. */
#include "stream_failure.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

namespace colld::stream_failure
{
namespace
{

std::atomic<bool> acknowledged = false;
pid_t failed_process;

void fail_exit(int status, void * /*unused*/)
{
    if (status || acknowledged || getpid() != failed_process)
        return;
    std::fputs("colld: exiting with status 1, since an operation on a GPU has failed\n", stderr);
    std::fflush(nullptr);
    _exit(1);
}

} // namespace

std::string report(const std::exception_ptr &error)
{
    static const int once = (failed_process = getpid(), on_exit(fail_exit, nullptr));
    (void)once;

    try {
        std::rethrow_exception(error);
    } catch (const std::exception &failure) {
        std::fprintf(stderr, "colld: an operation on a GPU has failed, and its outputs are not valid: %s\n",
                     failure.what());
        return failure.what();
    }
}

void raise(const std::exception_ptr &error)
{
    acknowledge();
    std::rethrow_exception(error);
}

void acknowledge()
{
    acknowledged = true;
}

bool is_acknowledged()
{
    return acknowledged;
}

} // namespace colld::stream_failure
