libcolld(3)

# NAME

libcolld - collective operations that a daemon runs for a program

# SYNOPSIS

```
#include <colld.h>

cc program.c $(pkg-config --cflags --libs colld)
```

# DESCRIPTION

Processes join a named group as its ranks, and make the same calls on it in the same order. *colld*(8) carries the
calls out, also while the ranks compute. Every function is thread-safe. When one fails, *colld_last_error*() says why.

# INTERFACE

@HEADER@

# ENVIRONMENT

*COLLD_SOCKET*
	The daemon's socket.

*COLLD_TIMEOUT*
	How long a join or a call may be waited for, such as 30s.

*COLLD_JOB*, *COLLD_RANK*, *COLLD_SIZE*
	The name, rank and size for *colld_join_env*(), which also understands the variables of srun, mpirun and torchrun.

# SEE ALSO

*collctl*(1), *colld-mpi*(7), *colld*(8)
