/* The calling thread's last failure. */
#pragma once

#include "colld.h"
#include "proto/base/base.h"

#define ERROR_BYTES 1024

/* Sets this thread's message for colld_last_error, and returns `status`. */
PRINTF(2) __attribute__((cold)) colld_status fail(colld_status status, const char *format, ...);

/* Records that malloc has failed, and any limit that may be why. Returns COLLD_ERR_SYSTEM. */
__attribute__((cold)) colld_status fail_for_memory(void);
