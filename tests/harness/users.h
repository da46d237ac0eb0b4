/* Jobs of two users. */
#pragma once

#include "tests/harness/job.h"

/* The first user is the process's own, unless that is root. Only root can become the second user. */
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
