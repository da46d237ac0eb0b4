/* The ids of Slurm jobs. */
#pragma once

#include "proto/base/base.h"
#include "proto/base/quantity.h"

/* Returns the id that `text` spells, or 0 if it is none. Accepts NULL. */
static inline uint32_t slurm_job_parse(const char *text)
{
    long id;
    return text && parse_integer(text, 1, UINT32_MAX, &id) == 0 ? (uint32_t)id : 0;
}

/* Returns the id of the job that this process runs in, or 0. */
static inline uint32_t slurm_job_id(void)
{
    return slurm_job_parse(getenv("SLURM_JOB_ID"));
}
