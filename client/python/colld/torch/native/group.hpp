/* A rank's colld_group, which threads may share and leave at any time. */
#pragma once

#include <chrono>
#include <mutex>

#include "calls.hpp"

namespace colld
{

using Milliseconds = std::chrono::milliseconds;

/* How long a thread stays in libcolld before it looks for signals. */
constexpr Milliseconds STEP{50};

/* Converts a timeout to libcolld's, which is positive and at most 24 days. */
int to_timeout(Milliseconds timeout);

class Group
{
  public:
    /* Takes ownership of `handle`. */
    Group(colld_group *handle, Milliseconds timeout);
    Group(const Group &) = delete;
    Group &operator=(const Group &) = delete;
    ~Group();

    Place place() const
    {
        return place_;
    }

    /* Waits until a collective can be posted. May throw as run_signal_handlers does. */
    void await_room();

    /* Posts a call and returns its request, or throws. See colld_promise_wait for `attended`, and
     * colld_set_stream for `stream`. */
    colld_request *post(const Call &call, bool attended, void *stream = COLLD_NO_STREAM);

    /* Takes the turn of a collective that this rank cannot make. */
    void forfeit();

    /* Does colld_wait for `step`. Unless that is 0, the caller must call this again soon; see
     * colld_promise_wait. A positive `timeout` replaces the group's meanwhile. Returns false if the call is
     * still running, and throws if it has failed. */
    bool wait(colld_request *request, Milliseconds step, Milliseconds timeout);

    /* COLLD_TIMEOUT overrides this and the timeouts of calls. */
    void set_timeout(Milliseconds timeout);

    /* Both do nothing once the group has been left. Leaving fails the unfinished calls. */
    void abort(const char *reason);
    void leave();

  private:
    void apply_timeout(Milliseconds timeout);
    [[noreturn]] void throw_last_error(colld_status status);

    const Place place_;
    const bool has_fixed_timeout_;
    std::mutex mutex_; /* may be held while other ranks are waited for */
    std::mutex abort_mutex_;
    colld_group *handle_; /* null once it has been left; changed under both mutexes */
    Milliseconds timeout_;
};

} // namespace colld
