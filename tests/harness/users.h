/* Jobs of two users. */
#pragma once

#include "tests/harness/job.h"

/* Any process can be the first, which is its own user unless that is root. Only root can be the second. */
enum user {
    FIRST_USER,
    SECOND_USER
};

uid_t user_id(enum user user);

/* Ends the program as skipped, with the reason, unless this process can be both. */
void require_two_users(void);

/* job_start and job_start_unjoined, for ranks of that user. */
struct job *job_start_as(enum user user, const char *layout, rank_main *main, const void *argument);
struct job *job_start_unjoined_as(enum user user, const char *layout, rank_main *main, const void *argument);
