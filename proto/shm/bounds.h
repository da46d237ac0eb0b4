/* Limits on a group's size, its ranks on one node, and a member's unfinished calls. */
#pragma once

#define GROUP_SIZE_MAX (1 << 20)
#define MEMBERS_MAX 4096
#define CALLS_IN_FLIGHT 1024
