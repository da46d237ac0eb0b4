/* A group's unfinished work, and its background thread. */
#include "progress.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>

#include "stream_failure.hpp"

namespace colld
{
namespace
{

using Clock = std::chrono::steady_clock;

/* Most work is waited for at once, and waking the thread for each would slow it. So the thread looks this
 * often, for work that is this old. */
constexpr Milliseconds TICK{10};
/* A receive may be posted long before its message is due. Polls this far apart do not count towards the
 * group's timeout. */
constexpr Milliseconds BETWEEN_MESSAGE_POLLS{120};

} // namespace

Progress::Progress(colld_group *handle, Milliseconds timeout) : process_(getpid()), group_(handle, timeout)
{
}

void Progress::start()
{
    const std::lock_guard lock(mutex_);
    try {
        thread_ = std::thread([self = shared_from_this()] { self->run(); });
    } catch (const std::system_error &error) {
        throw Error(COLLD_ERR_LIMIT,
                    c10::str("cannot start the thread that delivers results: ", error.what(),
                             "; see the limits on processes (ulimit -u) and on address space (ulimit -v)"));
    }
    thread_id_ = thread_.get_id();
    pthread_setname_np(thread_.native_handle(), "colld progress");
}

void Progress::add(const c10::intrusive_ptr<Work> &work)
{
    const std::lock_guard lock(mutex_);
    const bool is_urgent = work->is_attended_ && work->operation_.is_async;
    work->due_ = Clock::now() + (is_urgent ? Milliseconds(0) : TICK);
    (work->operation_.is_message() ? messages_ : collectives_).push_back(work);
    has_news_ = true;
    if (work->stream_end_)
        uses_streams_ = true;
    if (std::exchange(is_asleep_, false) || is_urgent)
        wanted_.notify_one();
}

bool Progress::advance(Work &work, Milliseconds step)
{
    Works &works = work.operation_.is_message() ? messages_ : collectives_;

    for (;;) {
        c10::intrusive_ptr<Work> next;
        std::unique_lock lock(mutex_);
        if (work.has_ended_)
            return true;
        next = &works == &messages_ ? c10::intrusive_ptr<Work>::reclaim_copy(&work) : works.front();
        if (next->is_driven_) {
            if (!driven_.wait_for(lock, step, [&] { return !next->is_driven_; }) || !next->has_ended_)
                return false;
            continue;
        }

        next->is_driven_ = true;
        lock.unlock();
        const bool has_ended = next->drive(step);
        lock.lock();
        next->is_driven_ = false;
        next->has_ended_ = has_ended;
        driven_.notify_all();
        if (!has_ended)
            return false;
        works.erase(std::find(works.begin(), works.end(), next));
    }
}

void Progress::fail_in_stream(const std::exception_ptr &error, uint64_t round)
{
    std::unique_lock lock(mutex_);
    if (stream_failure_)
        return;
    stream_failure_ = error;
    lock.unlock();
    group_.abort(stream_failure::report(error, round).c_str());
}

void Progress::raise_stream_failure()
{
    if (!uses_streams_)
        return;
    while (const auto oldest = first_of(collectives_))
        if (!oldest->stream_end_ || !advance(*oldest, Milliseconds(0)))
            break;

    std::unique_lock lock(mutex_);
    const std::exception_ptr error = stream_failure_;
    lock.unlock();
    if (error)
        stream_failure::raise(error);
}

bool Progress::await(Work &work, Clock::time_point deadline)
{
    while (!advance(work, STEP)) {
        if (Clock::now() >= deadline)
            return false;
        run_signal_handlers();
    }
    return true;
}

/* A callback may wait for a future that it has asked for, so the background thread settles that at once. */
void Progress::settle_in_turn(Work &work)
{
    const bool is_message = work.operation_.is_message();
    std::unique_lock lock(mutex_);
    const bool is_due = work.has_ended_ && (is_message || futures_.empty());

    if (!is_due && !is_closed_ && std::this_thread::get_id() != thread_id_) {
        (is_message ? message_futures_ : futures_).push_back(c10::intrusive_ptr<Work>::reclaim_copy(&work));
        lock.unlock();
        wanted_.notify_one();
        return;
    }
    lock.unlock();
    if (is_due)
        return work.settle();

    const WithoutGil unlocked;
    while (!try_to_settle(work, STEP))
        continue;
}

/* Waits for `step`. Returns true if it has completed the future. */
bool Progress::try_to_settle(Work &work, Milliseconds step)
{
    if (advance(work, step))
        work.settle();
    else if (std::this_thread::get_id() == thread_id_ && interrupt_watch_.is_main_thread_stuck())
        work.future_->setError(std::make_exception_ptr(Interrupted()));
    return work.future_->completed();
}

c10::intrusive_ptr<Work> Progress::first_of(const Works &works)
{
    const std::lock_guard lock(mutex_);
    return works.empty() ? c10::intrusive_ptr<Work>() : works.front();
}

void Progress::drain(Clock::time_point deadline)
{
    while (const auto oldest = first_of(collectives_))
        if (!await(*oldest, deadline))
            return;
}

void Progress::drain_for_exit(Clock::time_point deadline)
{
    if (getpid() != process_)
        return;

    drain(deadline);
    while (std::this_thread::get_id() != thread_id_ && first_of(futures_) && Clock::now() < deadline) {
        std::this_thread::sleep_for(Milliseconds(1));
        run_signal_handlers();
    }
    drain(deadline);

    std::unique_lock lock(mutex_);
    const Works messages = messages_;
    lock.unlock();
    for (const auto &message : messages)
        if (message->retrieveOpType() == c10d::OpType::SEND)
            await(*message, std::min(deadline, Clock::now() + std::chrono::seconds(10)));
}

/* The work stays in the list while its callbacks run, so that drain_for_exit waits for those too. */
void Progress::settle_next()
{
    if (!try_to_settle(*first_of(futures_), STEP))
        return;

    std::unique_lock lock(mutex_);
    const auto settled = std::move(futures_.front());
    futures_.pop_front();
    lock.unlock();
}

void Progress::settle_messages()
{
    std::unique_lock lock(mutex_);
    const Works messages = message_futures_;
    lock.unlock();

    for (const auto &message : messages) {
        if (try_to_settle(*message, Milliseconds(0))) {
            const std::lock_guard again(mutex_);
            std::erase(message_futures_, message);
        }
    }
}

void Progress::attend_to_neglected(bool with_messages)
{
    while (const auto oldest = first_of(collectives_))
        if (Clock::now() < oldest->due_ || first_of(futures_) || !advance(*oldest, STEP))
            break;
    if (!with_messages)
        return;

    std::unique_lock lock(mutex_);
    const Works messages = messages_;
    lock.unlock();
    for (const auto &message : messages)
        advance(*message, Milliseconds(0));
}

void Progress::run()
{
    const auto is_wanted = [this] {
        return !futures_.empty() || is_closed_ ||
               (!collectives_.empty() && Clock::now() >= collectives_.front()->due_);
    };
    Clock::time_point next_poll;

    for (std::unique_lock lock(mutex_); !is_closed_ || !futures_.empty() || !message_futures_.empty();
         lock.lock()) {
        is_asleep_ = !std::exchange(has_news_, false) && collectives_.empty() && messages_.empty() &&
                     message_futures_.empty();
        if (is_asleep_)
            wanted_.wait(lock, [&] { return !is_asleep_ || is_wanted() || !message_futures_.empty(); });
        else
            wanted_.wait_for(lock, TICK, is_wanted);
        const bool has_future = !futures_.empty(), polls = Clock::now() >= next_poll;
        lock.unlock();

        settle_messages();
        if (has_future)
            settle_next();
        else
            attend_to_neglected(polls);
        if (polls && !has_future)
            next_poll = Clock::now() + BETWEEN_MESSAGE_POLLS;
    }
}

void Progress::close()
{
    if (getpid() != process_)
        return;

    group_.leave();
    std::unique_lock lock(mutex_);
    if (std::exchange(is_closed_, true))
        return;
    lock.unlock();
    wanted_.notify_one();

    for (const Works *works : {&collectives_, &messages_})
        while (const auto oldest = first_of(*works))
            advance(*oldest, STEP);
    if (std::this_thread::get_id() == thread_id_)
        thread_.detach();
    else if (thread_.joinable())
        thread_.join();
}

} // namespace colld
