colld-mpi(7)

# NAME

colld-mpi - run an unmodified MPI program's collectives in colld

# SYNOPSIS

```
mpirun -x LD_PRELOAD=libcolld-mpi-openmpi.so ./program
mpiexec.mpich -genv LD_PRELOAD libcolld-mpi-mpich.so ./program
mpicc program.c -o program -lcolld-mpi-openmpi
```

# DESCRIPTION

The MPI shim is a library that offloads a program's collectives to *colld*(8). It handles blocking, non-blocking and
persistent collectives on intracommunicators, in C and Fortran programs. All other calls go to the MPI library.

There is one shim for Open MPI and one for MPICH. Every rank must load the shim. Otherwise *MPI_Init* ends the job with
an error.

The MPI library still runs neighbourhood collectives, collectives on intercommunicators, and reductions with a datatype
that colld does not support. It also runs reductions with a user-defined op, unless they are small and blocking.

If the ranks pass mismatched arguments to a call, they get an error. If a job is stuck, *collctl why* names the rank
that it is waiting for.

A rank that receives nothing from a small bcast, scatter, reduce or gather returns at once. If that call mismatches, the
rank gets the error from a later collective, from *MPI_Comm_free* or from *MPI_Finalize*. Every other offloaded call waits
for all ranks.

# ENVIRONMENT

*COLLD_MODE*=watch
	Leave every call to the MPI library, and only have the daemons compare the ranks' calls. A mismatch is
	printed on stderr, and the job goes on. The job needs no daemon. The default is *offload*.

*COLLD_REPORT*=1
	At *MPI_Finalize*, rank 0 prints how many of its calls were offloaded, and why the others were not.

*COLLD_REQUIRE*=1
	End the job if a rank cannot reach a daemon, or starts MPI without going through the shim. Without this
	variable, the whole job runs on the MPI library instead, after one warning.

*COLLD_JOB*
	The prefix of the job's group names, as *collctl*(1) shows them. The default is the program's name.

*COLLD_SOCKET*, *COLLD_TIMEOUT*
	As in *libcolld*(3).

# SEE ALSO

*collctl*(1), *libcolld*(3), *colld*(8)
