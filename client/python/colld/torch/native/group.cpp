/* A rank's colld_group. */
#include "group.hpp"

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "interrupt.hpp"

namespace colld
{
namespace
{

bool is_set(const char *variable)
{
    const char *value = std::getenv(variable);
    return value && *value;
}

} // namespace

int to_timeout(Milliseconds timeout)
{
    return static_cast<int>(std::clamp<int64_t>(timeout.count(), 1, INT32_MAX));
}

Group::Group(colld_group *handle, Milliseconds timeout)
    : place_{colld_rank(handle), colld_size(handle)}, has_fixed_timeout_(is_set("COLLD_TIMEOUT")),
      handle_(handle), timeout_(timeout)
{
    apply_timeout(timeout);
}

Group::~Group()
{
    colld_leave(handle_);
}

/* libcolld's message names only one of a lost node's ranks. The caller holds the mutex. */
void Group::throw_last_error(colld_status status)
{
    std::string message = colld_last_error();
    std::vector<int> lost(place_.size);
    const int count =
        status == COLLD_ERR_RANK_LOST && handle_ ? colld_lost_ranks(handle_, lost.data(), place_.size) : 0;

    if (count > 1) {
        lost.resize(count);
        message += "; the lost ranks are " + c10::Join(", ", lost);
    }
    throw Error(status, message);
}

void Group::await_room()
{
    for (std::unique_lock lock(mutex_);
         handle_ && colld_wait_for_room(handle_, STEP.count()) == COLLD_PENDING;) {
        lock.unlock();
        run_signal_handlers();
        /* The mutex is not fair, and another thread may want it to leave the group. */
        std::this_thread::sleep_for(Milliseconds(1));
        lock.lock();
    }
}

colld_request *Group::post(const Call &call, bool attended, void *stream)
{
    const std::lock_guard lock(mutex_);
    if (!handle_)
        refuse("this rank has left the group");

    if (stream != COLLD_NO_STREAM && colld_set_stream(handle_, stream) != COLLD_OK) {
        const std::string cause = colld_last_error();
        colld_forfeit(handle_);
        throw Error(COLLD_ERR_SYSTEM, cause);
    }

    colld_request *request = nullptr;
    colld_promise_wait(attended);
    const colld_status status = call.post(handle_, &request);
    colld_promise_wait(false);
    if (stream != COLLD_NO_STREAM)
        colld_set_stream(handle_, COLLD_NO_STREAM);
    if (status != COLLD_OK)
        throw_last_error(status);
    return request;
}

void Group::forfeit()
{
    const std::lock_guard lock(mutex_);
    if (handle_)
        colld_forfeit(handle_);
}

bool Group::wait(colld_request *request, Milliseconds step, Milliseconds timeout)
{
    const bool has_own_timeout = timeout.count() > 0;
    if (has_own_timeout) {
        const std::lock_guard lock(mutex_);
        apply_timeout(timeout);
    }

    colld_promise_wait(step.count() > 0);
    const colld_status status = colld_wait(request, static_cast<int>(step.count()));
    colld_promise_wait(false);
    if (!has_own_timeout && status <= COLLD_PENDING)
        return status == COLLD_OK;

    const std::lock_guard lock(mutex_);
    apply_timeout(timeout_);
    if (status > COLLD_PENDING)
        throw_last_error(status);
    return status == COLLD_OK;
}

void Group::apply_timeout(Milliseconds timeout)
{
    if (handle_ && !has_fixed_timeout_)
        colld_set_timeout(handle_, to_timeout(timeout));
}

void Group::set_timeout(Milliseconds timeout)
{
    const std::lock_guard lock(mutex_);
    apply_timeout(timeout_ = timeout);
}

void Group::abort(const char *reason)
{
    const std::lock_guard lock(abort_mutex_);
    if (handle_)
        colld_abort(handle_, reason);
}

void Group::leave()
{
    const std::lock_guard lock(mutex_);
    std::unique_lock abort_lock(abort_mutex_);
    colld_group *handle = std::exchange(handle_, nullptr);
    abort_lock.unlock();
    colld_leave(handle);
}

} // namespace colld
