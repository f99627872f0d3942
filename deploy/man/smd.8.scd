smd(8)

# NAME

smd - highly available InfiniBand subnet manager

# DESCRIPTION

Several *smd* daemons elect a master through SMInfo. The master discovers,
addresses, routes and serves the fabric. The standbys mirror its state over TCP,
and take over without moving a LID or rewriting a table.

With no option and no file, *smd* manages the first usable port alone. It stays
in the foreground, and logs to standard error or, under systemd, to the journal.

*smd* has not run on InfiniBand hardware. It is tested on the ibsim simulator,
and against Linux's InfiniBand stack on virtual adapters.

# OPTIONS

Every setting of *smd.conf*(5) is also an option, such as *--takeover-ms 3000*.
An option wins over the file.

```
@smd --help
```

# SIGNALS

*SIGTERM*, *SIGINT*
	Hand the fabric over, if this member leads, and exit.

*SIGHUP*
	Apply this member's settings and policy files to the whole cluster, as
	*smctl reload* does.

*SIGUSR1*
	Reopen the log file.

# FILES

_/etc/smd/smd.conf_
	The settings.

_/etc/smd/conf.d/\*.conf_
	More settings, read afterwards in the order of their names. A later file wins.

_/var/lib/smd/smd.db_
	The store, which keeps LIDs, policy and registrations across restarts. It
	contains the fabric's keys.

_/run/smd/control_
	The control socket, for *smctl*(1). By default, whoever can write to it can run
	every command; see *socket_role* in *smd.conf*(5).

# EXIT STATUS

0 for success, 1 for failure, 2 for wrong usage.

# SEE ALSO

*smctl*(1), *smd.conf*(5), and the manual in _share/doc/smd_.
