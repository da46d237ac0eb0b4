/* A sample call whose buffers are in any kind of memory. */
#include "tests/gpu/gpu_sample.h"

size_t gpu_sample_bytes(const struct gpu_sample *sample, enum end end)
{
    return (sample->host->ends[end].reach + SAMPLE_SLACK) * sizeof(uint32_t);
}

struct gpu_sample *gpu_sample_new(const struct rank *rank, struct call_spec spec, enum memory_kind input,
                                  enum memory_kind output)
{
    struct gpu_sample *sample = buffer_new(sizeof(*sample), false);
    struct sample *host = sample_new(spec, rank->rank, rank->size, false);

    *sample = (struct gpu_sample){host, host->arguments, .kinds = {input, output}};
    for (enum end end = SRC; end < ENDS; end++) {
        sample->buffers[end] = gpu_alloc(sample->kinds[end], gpu_sample_bytes(sample, end));
        gpu_copy(sample->buffers[end], host->ends[end].data, gpu_sample_bytes(sample, end));
        for (enum end argument = SRC; argument < ENDS; argument++)
            if (host->arguments.buffers[argument] == host->ends[end].data)
                sample->arguments.buffers[argument] = sample->buffers[end];
    }
    return sample;
}

void gpu_sample_free(struct gpu_sample *sample)
{
    for (enum end end = SRC; end < ENDS; end++)
        gpu_free(sample->kinds[end], sample->buffers[end]);
    sample_free(sample->host);
    free(sample);
}

static void download(const struct gpu_sample *sample)
{
    for (enum end end = SRC; end < ENDS; end++)
        gpu_copy(sample->host->ends[end].data, sample->buffers[end], gpu_sample_bytes(sample, end));
}

/* Once the blocks have been checked, they are wiped on the host, and the rest must be as it was. */
bool gpu_sample_is_right(const struct gpu_sample *sample)
{
    const struct sample_end *dst = &sample->host->ends[DST];

    download(sample);
    if (!sample_is_right(sample->host))
        return false;
    for (int block = 0; block < dst->blocks; block++)
        memset(dst->data + dst->offsets[block], SAMPLE_FILLER, dst->counts[block] * sizeof(uint32_t));
    return sample_is_untouched(sample->host);
}

bool gpu_sample_is_untouched(const struct gpu_sample *sample)
{
    download(sample);
    return sample_is_untouched(sample->host);
}

colld_request *gpu_sample_post(const struct gpu_sample *sample, colld_group *group)
{
    colld_request *request;
    CHECK_OK(call_function(group, &sample->arguments, &request, NULL));
    return request;
}

colld_status gpu_sample_run(const struct rank *rank, struct call_spec spec, bool blocking)
{
    CLEANUP(gpu_sample_free) struct gpu_sample *sample = gpu_sample_new(rank, spec, ON_DEVICE, ON_DEVICE);
    const colld_status status = call_and_wait(rank->group, &sample->arguments, blocking);
    CHECK(status != COLLD_OK || gpu_sample_is_right(sample));
    return status;
}

void *gpu_start_rank(const struct rank *rank, bool has_stream)
{
    gpu_use(rank->rank / 2);
    void *stream = has_stream ? gpu_new_stream() : NULL;
    if (has_stream)
        CHECK_OK(colld_set_stream(rank->group, stream));
    return stream;
}

void run_in_manners(const char *layouts, struct cluster_options options, rank_main *main)
{
    for (enum manner manner = BLOCKING; manner <= MANNERS; manner++) {
        fprintf(stderr, "manner %d\n", manner);
        run_job_with(layouts, options, main, &manner);
    }
}

enum manner manner_of(const struct rank *rank)
{
    const enum manner manner = *(const enum manner *)rank->argument;
    return manner < MANNERS ? manner : (enum manner)(rank->rank % MANNERS);
}
