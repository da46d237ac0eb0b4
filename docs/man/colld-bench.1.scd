colld-bench(1)

# NAME

colld-bench - time and check a collective operation in colld

# SYNOPSIS

*colld-bench* _COLLECTIVE_ [_OPTION_]...

# DESCRIPTION

colld-bench times a collective over a range of sizes and checks its results. Start one for each rank, with
*collctl run*, srun or mpirun. Rank 0 prints. A size is that of a rank's larger buffer.

# OPTIONS

Defaults are in parentheses.

@OPTIONS@

# EXIT STATUS

1 if a result was wrong or a call failed, and 2 for bad usage.

# EXAMPLE

```
collctl run -n 4 --nodes 2 -- colld-bench allreduce -b 8 -e 16M -f 8
```

# SEE ALSO

*collctl*(1), *colld*(8)
