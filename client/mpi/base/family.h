/* Open MPI's handles are pointers and MPICH's are integers, so each family needs its own build of the shim.
 */
#pragma once

/* Ends the process, and says why, if it has loaded the other family. */
void family_check(void);
