smctl(1)

# NAME

smctl - watch and steer the smd subnet manager

# DESCRIPTION

*smctl* talks to the *smd*(8) on this host, through its control socket. You can
run it on any member: a standby passes changes on to the master.

*smctl* _COMMAND_ *--help* explains one command. With *--json* a command prints JSON for scripts.

# COMMANDS

```
@smctl --help
```

# EXIT STATUS

0 for success, 1 for failure, 2 for wrong usage. *smctl health* exits as Nagios
expects instead: 0 if all is well, 1 for warnings, 2 if something is critical,
and 3 if *smd* does not answer.

# SEE ALSO

*smd*(8), *smd.conf*(5), and the manual in _share/doc/smd_.
