/* How large a group may be, and how far ahead of it a member. */
#pragma once

#define GROUP_SIZE_MAX (1 << 20)
#define MEMBERS_MAX 4096
#define CALLS_IN_FLIGHT 1024
