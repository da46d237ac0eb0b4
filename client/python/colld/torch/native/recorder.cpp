/* The latest operations of this process. */
#include "recorder.hpp"

#include <pthread.h>

#include <chrono>
#include <deque>
#include <mutex>
#include <torch/csrc/distributed/c10d/Utils.hpp>

namespace colld::recorder
{
namespace
{

struct Log {
    const size_t capacity =
        std::max(c10d::getCvarInt({"TORCH_FR_BUFFER_SIZE", "TORCH_NCCL_TRACE_BUFFER_SIZE"}, 2000), 0);
    std::mutex mutex;
    std::deque<Record> records;
    uint64_t next_id = 0;
};

/* Threads can outlive static destructors, so this is never destroyed. */
Log &the_log()
{
    static auto *const log = new Log;
    return *log;
}

int64_t time_of_day()
{
    return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

} // namespace

Shapes shapes_of(at::TensorList tensors)
{
    Shapes shapes;
    for (const at::Tensor &tensor : tensors)
        shapes.push_back(
            {tensor.is_nested() ? at::DimVector() : at::DimVector(tensor.sizes()), tensor.scalar_type()});
    return shapes;
}

uint64_t start(Record record)
{
    Log &log = the_log();
    const std::lock_guard lock(log.mutex);

    record.id = log.next_id;
    record.thread = pthread_self();
    record.created = time_of_day();
    log.records.push_back(std::move(record));
    if (log.records.size() > log.capacity)
        log.records.pop_front();
    return log.next_id++;
}

void finish(uint64_t id)
{
    Log &log = the_log();
    const std::lock_guard lock(log.mutex);

    if (!log.records.empty() && id >= log.records.front().id)
        log.records[id - log.records.front().id].completed = time_of_day();
}

std::vector<Record> records()
{
    Log &log = the_log();
    const std::lock_guard lock(log.mutex);
    return {log.records.begin(), log.records.end()};
}

} // namespace colld::recorder
