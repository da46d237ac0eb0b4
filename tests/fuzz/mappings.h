/* Gives the daemon's mappings the red zones that ASan gives only to the heap. */
#pragma once

/* Unmaps what a daemon leaves to the end of its process. */
void mappings_reset(void);
