/* The latest operations of this process, for PyTorch's flight recorder.
 *
 * PyTorch does not export its own recorder to other backends. colld/torch/_flight_recorder.py therefore adds
 * these records to PyTorch's dumps. Any thread may call these functions. */
#pragma once

#include <ATen/ATen.h>

#include <memory>
#include <string>
#include <vector>

namespace colld::recorder
{

struct Shape {
    at::DimVector sizes;
    at::ScalarType dtype;
};

using Shapes = c10::SmallVector<Shape, 1>;

/* What PyTorch knows a process group by. */
struct GroupLabel {
    std::string name, description;
    std::vector<int64_t> global_ranks;
};

struct Record {
    std::shared_ptr<const GroupLabel> group;
    const char *title;
    bool is_message;
    uint64_t collectives, messages; /* how many the group has started, with this one */
    int64_t timeout_ms;
    Shapes inputs, outputs;

    /* `start` and `finish` set these. Times are in nanoseconds since 1970. */
    uint64_t id = 0, thread = 0;
    int64_t created = 0, completed = 0;
};

Shapes shapes_of(at::TensorList tensors);

/* Keeps a record, in place of the oldest if there are TORCH_FR_BUFFER_SIZE. Returns its id. */
uint64_t start(Record record);

/* Marks the record as completed, if it is still kept. */
void finish(uint64_t id);

/* Returns copies of the kept records, oldest first. */
std::vector<Record> records();

} // namespace colld::recorder
