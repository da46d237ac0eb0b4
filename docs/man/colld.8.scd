colld(8)

# NAME

colld - daemon that runs collective operations for a node's processes

# SYNOPSIS

*colld* [_OPTION_]...

# DESCRIPTION

colld runs allreduce, broadcast, all-to-all and the other collectives for the processes of its node, and with the
daemons of other nodes. Programs reach it through *libcolld*(3) or *colld-mpi*(7), and operators through *collctl*(1).

It stays in the foreground, and is normally started by systemd. *systemctl reload colld* applies changed settings,
and *systemctl restart colld* pauses the running jobs and resumes them.

# OPTIONS

@OPTIONS@

# SIGNALS

SIGTERM and SIGINT end the daemon. Under systemd it pauses its jobs first, and SIGHUP reloads as *collctl reload* does;
elsewhere SIGHUP ends it too.

# FILES

_/etc/colld/colld.conf_
	The settings; see *colld.conf*(5).

_/etc/colld/cluster.key_
	The secret by which a cluster's daemons know one another.

_/run/colld/colld.sock_
	Where clients connect.

# SECURITY

Every TCP connection must prove the cluster's key before UCX reads from it. Nothing is encrypted. The rules of
*collctl firewall* are a second layer.

# EXIT STATUS

0 after a stop, 1 if it cannot start, 2 for bad usage, and 75 if it has stopped because its limit on CPU time was nearly
used up.

# SEE ALSO

*collctl*(1), *colld-bench*(1), *libcolld*(3), *colld.conf*(5), *colld-mpi*(7)
