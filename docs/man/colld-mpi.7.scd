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

The shim hands blocking and non-blocking collectives on intracommunicators to *colld*(8), from C and Fortran, and leaves
everything else to MPI. There is one for Open MPI and one for MPICH. Every rank must have it, or *MPI_Init* ends the
job with an error.

User-defined ops, types that colld lacks, intercommunicators, and neighbour and persistent collectives stay with MPI.

Ranks that disagree about a call get an error, and *collctl why* names the rank that a stuck job waits for. Every
offloaded call waits for all ranks, so a program that counts on a broadcast or a reduce returning early hangs.

# ENVIRONMENT

*COLLD_REPORT*=1
	At *MPI_Finalize*, rank 0 prints how many of its calls were offloaded, and why others were not.

*COLLD_REQUIRE*=1
	End the job if a rank cannot reach a daemon, or starts MPI without going through the shim. Otherwise the whole job runs on MPI, after one warning.

*COLLD_JOB*
	The start of the job's names in *collctl*(1); by default the program's name.

*COLLD_SOCKET*, *COLLD_TIMEOUT*
	As in *libcolld*(3).

# SEE ALSO

*collctl*(1), *libcolld*(3), *colld*(8)
