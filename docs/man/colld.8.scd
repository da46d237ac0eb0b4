colld(8)

# NAME

colld - daemon that runs collective operations for a node's processes

# SYNOPSIS

*colld* [_OPTION_]...

# DESCRIPTION

colld runs allreduce, broadcast, all-to-all and the other collectives for the processes on its node. When a job spans
nodes, it exchanges data with the daemons on the other nodes. Programs use it through *libcolld*(3) or *colld-mpi*(7).
Operators use *collctl*(1).

The daemon stays in the foreground, and is normally started by systemd. *systemctl reload colld* applies changed
settings. *systemctl restart colld* pauses the running jobs, and the new daemon resumes them. It does so after
a crash too.

# OPTIONS

@OPTIONS@

# SIGNALS

*SIGTERM*, *SIGINT*
	Stop the daemon. Under systemd, its jobs wait for the next daemon.

*SIGHUP*
	Under systemd, reload the settings, as *collctl reload* does. Otherwise, stop the daemon.

# FILES

_/etc/colld/colld.conf_
	The settings; see *colld.conf*(5).

_/etc/colld/cluster.key_
	The cluster key, which the daemons use to authenticate one another.

_/run/colld/colld.sock_
	The socket that clients connect to.

# SECURITY

Both ends of every TCP connection between daemons must prove that they have the cluster key before UCX reads from the
connection. Traffic is not encrypted. The nftables rules that *collctl firewall* prints add a second layer of
protection.

# EXIT STATUS

*0*
	The daemon stopped normally.

*1*
	The daemon could not start.

*2*
	The command line is not valid.

*75*
	The daemon stopped because it had nearly reached its limit on CPU time.

# SEE ALSO

*collctl*(1), *colld-bench*(1), *libcolld*(3), *colld.conf*(5), *colld-mpi*(7)
