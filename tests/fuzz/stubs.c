/* Stubs for the daemon's process-wide parts, because several daemons share the fuzzer's process. The linker
 * uses these instead of the real files. */
#include <systemd/sd-daemon.h>

#include "daemon/transport/host/ucx.h"
#include "daemon/transport/ports/interpose.h"
#include "daemon/transport/ports/outbound.h"
#include "daemon/transport/ucp/worker.h"
#include "daemon/util/async_close.h"
#include "tests/fuzz/input.h"
#include "tests/fuzz/wrap.h"

int async_close_start(void)
{
    return 0;
}

void async_close(int fd)
{
    REQUIRE(fd < 0 || close(fd) == 0);
}

int interpose_start(UNUSED const struct identity *self, UNUSED const struct devices *own_devices)
{
    return 0;
}

int interpose_serve_ports(void)
{
    return 0;
}

int worker_check_ucx(UNUSED const struct device *device)
{
    return 0;
}

const char *outbound_failure(UNUSED const struct address *to)
{
    return NULL;
}

void ucx_configure(UNUSED const struct config *config, UNUSED const struct identity *identity,
                   UNUSED bool rdma)
{
}

void ucx_register_once(void)
{
}

/* Only a handover ends the process, and these daemons have no service manager to hand over to. */
void ucx_exit(UNUSED int status)
{
    abort();
}

const char *ucx_version(void)
{
    return "none";
}

uint32_t ucx_release(void)
{
    return 1;
}

int worker_find_ports(UNUSED struct address *address, UNUSED uint16_t last_port, UNUSED unsigned wanted)
{
    return 0;
}

static void release_send_request(struct send_request *send_request, UNUSED bool sent)
{
    free(send_request);
}

struct send_request *send_request_new(size_t payload_bytes)
{
    struct send_request *send_request = calloc(1, sizeof(*send_request) + payload_bytes);
    REQUIRE(send_request);
    send_request->packet = (struct packet){.payload = send_request + 1, .payload_bytes = payload_bytes};
    send_request->done = release_send_request;
    return send_request;
}

WRAP(int, sd_notify, UNUSED int unset_environment, UNUSED const char *state)
{
    return 0;
}
