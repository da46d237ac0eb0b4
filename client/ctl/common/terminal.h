/* What only a person at a terminal gets: colour, progress, and a way to interrupt. */
#pragma once

#include "proto/base/base.h"

#define COLOUR_RESET "\033[0m"

/* Whether it is a terminal, and not a dumb one. */
bool takes_escapes(int fd);

/* The escape sequence for a state such as "running" or "unreachable". NULL if it has none, if stdout is no
 * terminal, or under NO_COLOR. */
const char *colour_of(const char *state);

/* Replaces the last such line on stderr, if that is a terminal. */
PRINTF(1) void progress_show(const char *format, ...);
void progress_clear(void);

/* From now on SIGINT and SIGTERM only cut a pause short. */
void interrupts_catch(void);
/* Says no if the user wants to stop: by a signal, or by a "q" on `keyboard`, which may be -1. */
bool pause_until(int64_t time, int keyboard);
