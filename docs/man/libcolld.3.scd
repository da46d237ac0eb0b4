libcolld(3)

# NAME

libcolld - collective operations that a daemon runs for a program

# SYNOPSIS

```
#include <colld.h>

cc program.c $(pkg-config --cflags --libs colld)
```

# DESCRIPTION

Each process joins a named group as one of its ranks. All ranks must make the same calls on the group in the same order.
The *colld*(8) daemon runs the calls, and makes progress on them even while the ranks compute.

Every function is thread-safe. When a function fails, *colld_last_error*() returns the reason.

# INTERFACE

@HEADER@

# ENVIRONMENT

*COLLD_SOCKET*
	The path of the daemon's socket.

*COLLD_TIMEOUT*
	The longest time to wait for a join or a call, such as 30s.

*COLLD_JOB*, *COLLD_RANK*, *COLLD_SIZE*
	The group name, rank and group size for *colld_join_env*(). That function also understands the variables that
	srun, mpirun and torchrun set.

# SEE ALSO

*collctl*(1), *colld-mpi*(7), *colld*(8)
