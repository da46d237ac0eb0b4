/* An operation in a CUDA stream can fail after the program has gone on, and the stream then goes on too. The
 * failure must not pass unnoticed, so it breaks its group, and the group's later operations raise it. A
 * process that has been told of no such failure by its end exits with status 1. */
#pragma once

#include <exception>
#include <string>

namespace colld::stream_failure
{

/* Prints the first failure of a group, and returns its message. */
std::string report(const std::exception_ptr &error);

/* Throws a failure at the program. */
[[noreturn]] void raise(const std::exception_ptr &error);

/* Says that the program knows, or does not care. */
void acknowledge();
bool is_acknowledged();

} // namespace colld::stream_failure
