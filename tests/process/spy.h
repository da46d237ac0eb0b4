/* What spy.c writes in a daemon's log. */
#pragma once

#include <arpa/inet.h>

/* Before the number of each TCP port. */
#define SPY_LISTENS "spy: listening on port "

/* When UCX reads from the test, which uses this address and sends nothing but this byte. */
#define SPY_UCX_READS "spy: UCX has read the test's bytes"
#define SPY_HOST "127.0.0.77"
#define SPY_BYTE 'Z'
