smd(8)

# NAME

smd - highly available InfiniBand subnet manager

# DESCRIPTION

Several *smd* daemons elect a master through SMInfo. The master discovers,
addresses, routes and serves the fabric. The standbys mirror its state over TCP,
and take over without moving a LID or rewriting a table.

With no option and no file, *smd* manages the first usable port alone. It stays
in the foreground, and logs to standard error or, under systemd, to the journal.

*smd* has been tested on the ibsim simulator, and not on hardware.

# OPTIONS

Every setting of *smd.conf*(5) is also an option, and an option wins.

```
@smd --help
```

# SIGNALS

*SIGTERM*, *SIGINT*
	Hand the fabric over, if this member leads, and exit.

*SIGHUP*
	Read the policy files again, as *smctl reload* does.

*SIGUSR1*
	Reopen the log file.

# FILES

_/etc/smd/smd.conf_
	The settings.

_/etc/smd/conf.d/\*.conf_
	More settings, read afterwards in the order of their names. A later file wins.

_/var/lib/smd/smd.db_
	The store: LIDs, policy and registrations. It holds keys.

_/run/smd/control_
	The control socket. Whoever can write it can run every command.

# EXIT STATUS

0 for success, 1 for failure, 2 for wrong usage.

# SEE ALSO

*smctl*(1), *smd.conf*(5), and the manual in _share/doc/smd_.
