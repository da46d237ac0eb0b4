collctl(1)

# NAME

collctl - inspect and control colld and its jobs

# SYNOPSIS

*collctl* [_OPTION_]... [_VERB_] [_ARGUMENT_]...

# DESCRIPTION

collctl shows the state of this node's *colld*(8) daemon, of its peers and of its groups. It can also start the ranks of
a job on one machine.

The default verb is *status*. If a group's name begins with a dash, put *--* before it.

# OPTIONS

Every verb accepts these options. They may come before or after the verb.

@OPTIONS@

# VERBS

@VERBS@

# EXIT STATUS

*0*
	Success.

*1*
	The command failed, or it found a problem such as a stuck group.

*2*
	The command line is not valid.

*3*
	No daemon answers.

*4*
	Something that the command names, such as a group, was not found.

*5*
	Permission was denied.

# SEE ALSO

*colld-bench*(1), *colld.conf*(5), *colld*(8)
