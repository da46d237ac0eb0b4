/* Detects a program that uses the wrong MPI for this build of the shim. Open MPI's handles are pointers
 * and MPICH's are integers, so each family needs its own build, and the other build would crash. */
#pragma once

/* Prints an error and exits if the process has loaded an MPI library of the other family. This is
 * also checked at load time, but Python loads its MPI later. */
void family_check(void);
