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

std::atomic<uint64_t> round_now = 1, failed_round = 0;
pid_t failed_process;

void fail_exit(int status, void * /*unused*/)
{
    if (status || !is_unnoticed() || getpid() != failed_process)
        return;
    std::fputs("colld: exiting with status 1, since an operation on a GPU has failed\n", stderr);
    std::fflush(nullptr);
    _exit(1);
}

} // namespace

uint64_t current_round()
{
    return round_now;
}

void end_round()
{
    round_now++;
}

std::string report(const std::exception_ptr &error, uint64_t round)
{
    static const int once = (failed_process = getpid(), on_exit(fail_exit, nullptr));
    (void)once;
    if (round == round_now)
        failed_round = round;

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
    end_round();
    std::rethrow_exception(error);
}

bool is_unnoticed()
{
    return failed_round == round_now;
}

} // namespace colld::stream_failure
