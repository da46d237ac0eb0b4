/* The UCP context of one worker: one device, and the settings that depend on its kind. */
#pragma once

#include <ucp/api/ucp.h>

#include "daemon/transport/ucp/worker.h"

/* Creates a context, which is the caller's. */
ucs_status_t context_new(const struct worker_device *device, ucp_context_h *out);
