/* A group's unfinished work, and the thread that attends to it when the program does not.
 *
 * Whoever waits for a Work drives it: that thread waits in libcolld, and stores the results. Collectives are
 * driven in order, so that their results arrive in order. Messages are independent of one another.
 *
 * The background thread completes futures in order, and runs their callbacks. It also drives work that nobody
 * has come for, because libcolld copies a result to private memory only in a wait. */
#pragma once

#include <condition_variable>
#include <thread>

#include "interrupt.hpp"
#include "work.hpp"

namespace colld
{

class Progress : public std::enable_shared_from_this<Progress>
{
  public:
    /* Takes ownership of `handle`. */
    Progress(colld_group *handle, Milliseconds timeout);

    Group &group()
    {
        return group_;
    }

    /* Starts the background thread, which keeps this object alive until `close`. */
    void start();

    /* Takes work whose calls have been posted, and keeps it until it has ended. */
    void add(const c10::intrusive_ptr<Work> &work);

    /* Drives the work, and the collectives before it, until it has ended or has stood still for `step`.
     * Returns true if it has ended. */
    bool advance(Work &work, Milliseconds step);

    /* Keeps the first such error, and aborts the group; see stream_failure.hpp. */
    void fail_in_stream(const std::exception_ptr &error, uint64_t round);

    /* Throws that error if there is one by now. Never waits. */
    void raise_stream_failure();

    /* Completes the work's future when the work has ended. Futures of collectives complete in order. */
    void settle_in_turn(Work &work);

    /* Waits for the collectives, but not past `deadline`. May throw as run_signal_handlers does. */
    void drain(std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max());

    /* The same for all that other ranks may need: collectives, those that callbacks start, and sends. */
    void drain_for_exit(std::chrono::steady_clock::time_point deadline);

    /* Leaves the group, fails the unfinished work, and ends the thread. Do not hold the GIL. Does nothing in
     * a forked child, or a second time. */
    void close();

  private:
    using Works = std::deque<c10::intrusive_ptr<Work>>;

    void run();
    bool try_to_settle(Work &work, Milliseconds step);
    void settle_next();
    void settle_messages();
    void attend_to_neglected(bool with_messages);
    c10::intrusive_ptr<Work> first_of(const Works &works);
    bool await(Work &work, std::chrono::steady_clock::time_point deadline);

    const pid_t process_;
    Group group_;
    std::thread thread_;
    std::atomic<bool> uses_streams_ = false;
    InterruptWatch interrupt_watch_; /* the background thread's */

    /* Protects the fields below. No tensor is released under it, as that can need the GIL. */
    std::mutex mutex_;
    std::condition_variable driven_, wanted_; /* for waiters; for the background thread */
    Works collectives_, messages_, futures_, message_futures_; /* oldest first */
    bool has_news_ = false, is_asleep_ = false, is_closed_ = false;
    std::thread::id thread_id_;
    std::exception_ptr stream_failure_;
};

} // namespace colld
