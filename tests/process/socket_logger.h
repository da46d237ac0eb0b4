/* What socket_logger.c writes in a daemon's log. */
#pragma once

#include <arpa/inet.h>

/* Before the number of each TCP port. */
#define LOGGED_LISTEN "socket_logger: listening on port "

/* Logged when UCX reads from the test, which uses the address below and sends only the byte below. */
#define LOGGED_UCX_READ "socket_logger: UCX has read the test's bytes"
#define TEST_HOST "127.0.0.77"
#define TEST_BYTE 'Z'
