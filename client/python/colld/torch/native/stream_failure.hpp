/* An operation in a CUDA stream can fail after the program has gone on, and the stream then goes on too. The
 * failure must not pass unnoticed, so it breaks its group, and the group's later operations raise it. A
 * process that ends with an unnoticed failure exits with status 1.
 *
 * One cause can fail operations in many groups. So a *round* ends whenever the program gets such an error, or
 * aborts or shrinks a group, and the failure of an operation that was posted in an earlier round counts as
 * noticed. */
#pragma once

#include <cstdint>
#include <exception>
#include <string>

namespace colld::stream_failure
{

uint64_t current_round();
void end_round();

/* Prints the first failure of a group, and returns its message. `round` is that of the operation. */
std::string report(const std::exception_ptr &error, uint64_t round);

/* Throws a failure at the program. */
[[noreturn]] void raise(const std::exception_ptr &error);

bool is_unnoticed();

} // namespace colld::stream_failure
