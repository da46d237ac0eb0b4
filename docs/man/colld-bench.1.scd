colld-bench(1)

# NAME

colld-bench - time and check a collective operation in colld

# SYNOPSIS

*colld-bench* _COLLECTIVE_ [_OPTION_]...

# DESCRIPTION

colld-bench times a collective over a range of sizes and checks its results. Start one process for each rank, with
*collctl run*, srun or mpirun. Rank 0 prints the timings. The size of a call is the size of a rank's input or output
buffer, whichever is larger.

# OPTIONS

Defaults are in parentheses.

@OPTIONS@

# EXIT STATUS

*0*
	Success.

*1*
	A result was wrong, or a call failed.

*2*
	The command line is not valid.

# EXAMPLE

```
collctl run -n 4 --nodes 2 -- colld-bench allreduce -b 8 -e 16M -f 8
```

# SEE ALSO

*collctl*(1), *colld*(8)
