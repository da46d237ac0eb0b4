collctl(1)

# NAME

collctl - inspect and control colld and its jobs

# SYNOPSIS

*collctl* [_OPTION_]... [_VERB_] [_ARGUMENT_]...

# DESCRIPTION

collctl asks this node's *colld*(8) about itself, its peers and its groups, and starts ranks on one machine.
The default verb is *status*. Put *--* before a group's name that begins with a dash.

# OPTIONS

Every verb takes these, before or after its name.

@OPTIONS@

# VERBS

@VERBS@

# EXIT STATUS

0 if all is well, 1 for a failure or ill health, 2 for bad usage, 3 if no daemon answers, 4 if something is not found,
and 5 if permission is denied.

# SEE ALSO

*colld-bench*(1), *colld.conf*(5), *colld*(8)
