/* Colour, progress lines and interruption, for interactive use. */
#pragma once

#include "proto/base/base.h"

#define COLOUR_RESET "\033[0m"

/* Returns true if `fd` is a terminal and TERM is not "dumb". */
bool is_ansi_terminal(int fd);

/* Returns the escape sequence for a state such as "running". Returns NULL if the state has no colour, if
 * stdout is not a terminal, or if NO_COLOR is set. */
const char *colour_of(const char *state);

/* Shows a progress line on stderr in place of the previous one, if stderr is a terminal. */
PRINTF(1) void progress_show(const char *format, ...);

/* Erases the progress line. */
void progress_clear(void);

/* Makes the first SIGINT or SIGTERM interrupt pause_until, instead of ending the process. */
void interrupts_catch(void);

/* Sleeps until `time`. Returns false early after a signal, or after "q" or end of input on the descriptor
 * `keyboard`, which may be -1. */
bool pause_until(int64_t time, int keyboard);
