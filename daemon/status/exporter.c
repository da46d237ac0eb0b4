/* Serves the metrics over HTTP. */
#include "daemon/status/exporter.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/http.h>
#include <event2/listener.h>

#include "daemon/status/metrics.h"
#include "daemon/util/log.h"
#include "daemon/util/timer.h"

#define CONNECTIONS_MAX 32
#define CONNECTION_LIFETIME (10 * SECOND)
#define ACCEPT_PAUSE (5 * MILLISECOND) /* after each accept */
#define BACKLOG 128 /* a longer queue would take many seconds to drain after a flood */
#define HEADER_BYTES_MAX (8 * KIB) /* also the read rate per connection, per second */
#define CACHE_FACTOR 50 /* a page is cached for this many times as long as it took to render */

/* Anyone may connect, and evhttp limits neither the number of connections nor their age. So they are tracked
 * in a ring. A connection is shut down after CONNECTION_LIFETIME, or when a new one needs its entry. */
struct connection {
    struct bufferevent *stream; /* a reference, which keeps the descriptor from being closed and reused */
    struct event *deadline;
};

struct exporter {
    struct status *status;
    struct evhttp *http;
    struct evconnlistener *listener; /* belongs to `http` */
    struct ev_token_bucket_cfg *rate_limit;
    char error[160];

    char *page;
    int64_t fresh_until;

    size_t next;
    struct connection connections[CONNECTIONS_MAX];
};

/* Shuts the socket down and drops our reference. If evhttp still has the connection, it sees end of file. */
static void drop_connection(struct connection *connection)
{
    if (!connection->stream)
        return;
    evtimer_del(connection->deadline);
    shutdown(bufferevent_getfd(connection->stream), SHUT_RDWR);
    bufferevent_set_rate_limit(connection->stream, NULL);
    bufferevent_decref(TAKE(connection->stream));
}

static void on_deadline(UNUSED int fd, UNUSED short what, void *connection)
{
    drop_connection(connection);
}

static void resume_accepting(UNUSED int fd, UNUSED short what, void *listener)
{
    evconnlistener_enable(listener);
}

static void pause_accepting(struct evconnlistener *listener, UNUSED void *context)
{
    const struct timeval span = clock_timeval(ACCEPT_PAUSE);
    if (event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_accepting, listener,
                        &span) == 0)
        evconnlistener_disable(listener);
}

static struct bufferevent *on_connection(struct event_base *base, void *context)
{
    struct exporter *exporter = context;
    struct connection *connection = &exporter->connections[exporter->next++ % CONNECTIONS_MAX];

    pause_accepting(exporter->listener, NULL);
    drop_connection(connection);
    connection->stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    if (connection->stream) {
        bufferevent_incref(connection->stream);
        bufferevent_set_rate_limit(connection->stream, exporter->rate_limit);
        timer_set(connection->deadline, CONNECTION_LIFETIME);
    }
    return connection->stream;
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct exporter *exporter = context;
    const int64_t began = clock_now();

    if (began >= exporter->fresh_until) {
        free(exporter->page);
        exporter->page = metrics_text(exporter->status);
        exporter->fresh_until = began + CACHE_FACTOR * (clock_now() - began);
    }
    if (!exporter->page ||
        evbuffer_add(evhttp_request_get_output_buffer(request), exporter->page, strlen(exporter->page)) < 0)
        return evhttp_send_error(request, HTTP_SERVUNAVAIL, "Out of memory");

    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    evhttp_add_header(headers, "Connection", "close");
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static void on_unknown_path(struct evhttp_request *request, UNUSED void *context)
{
    evhttp_send_error(request, HTTP_NOTFOUND, "Only /metrics is here");
}

void exporter_free(struct exporter *exporter)
{
    if (!exporter)
        return;
    for (size_t i = 0; i < CONNECTIONS_MAX; i++) {
        drop_connection(&exporter->connections[i]);
        event_destroy(exporter->connections[i].deadline);
    }
    if (exporter->http)
        evhttp_free(exporter->http);
    if (exporter->rate_limit)
        ev_token_bucket_cfg_free(exporter->rate_limit);
    free(exporter->page);
    free(exporter);
}
DEFINE_CLEANUP(struct exporter *, exporter_free)

static int open_port(struct exporter *exporter, const struct config *config)
{
    struct address address = {.port = config->metrics_port};
    struct sockaddr_storage socket = {0};
    socklen_t length = 0;
    char text[sizeof(address) + 8];

    snprintf(address.host, sizeof(address.host), "%s", config->metrics_host);
    address_to_socket(&address, &socket, &length);
    address_print(address.host, address.port, text, sizeof(text));
    exporter->listener =
        evconnlistener_new_bind(exporter->status->runtime->base, NULL, NULL,
                                LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE, BACKLOG,
                                (struct sockaddr *)&socket, (int)length);
    if (!exporter->listener) {
        snprintf(exporter->error, sizeof(exporter->error), "cannot serve metrics at %s: %m", text);
        log_error("%s; carrying on without", exporter->error);
        return 0;
    }
    if (!evhttp_bind_listener(exporter->http, exporter->listener)) {
        evconnlistener_free(exporter->listener);
        return -ENOMEM;
    }
    /* When descriptors run out, accept fails and the socket stays readable. Pause rather than spin. */
    evconnlistener_set_error_cb(exporter->listener, pause_accepting);
    log_info("serving metrics at http://%s/metrics", text);
    return 0;
}

static int prepare(struct exporter *exporter)
{
    struct event_base *base = exporter->status->runtime->base;
    for (size_t i = 0; i < CONNECTIONS_MAX; i++)
        if (!(exporter->connections[i].deadline = evtimer_new(base, on_deadline, &exporter->connections[i])))
            return -ENOMEM;

    exporter->rate_limit = ev_token_bucket_cfg_new(HEADER_BYTES_MAX, HEADER_BYTES_MAX, GIB, GIB, NULL);
    exporter->http = evhttp_new(base);
    if (!exporter->rate_limit || !exporter->http ||
        evhttp_set_cb(exporter->http, "/metrics", on_request, exporter) < 0)
        return -ENOMEM;
    evhttp_set_gencb(exporter->http, on_unknown_path, NULL);
    evhttp_set_bevcb(exporter->http, on_connection, exporter);
    evhttp_set_allowed_methods(exporter->http, EVHTTP_REQ_GET);
    evhttp_set_max_headers_size(exporter->http, HEADER_BYTES_MAX);
    evhttp_set_max_body_size(exporter->http, 0);
    return 0;
}

int exporter_new(struct status *status, struct exporter **out)
{
    const struct config *config = status->runtime->node_table->config;
    if (!config->metrics_port)
        return 0;

    CLEANUP(exporter_free) struct exporter *exporter = calloc(1, sizeof(*exporter));
    if (!exporter)
        return -ENOMEM;
    exporter->status = status;
    const int r = prepare(exporter) ?: open_port(exporter, config);
    if (r == 0)
        *out = TAKE(exporter);
    return r;
}

const char *exporter_error(const struct exporter *exporter)
{
    return exporter ? exporter->error : "";
}
