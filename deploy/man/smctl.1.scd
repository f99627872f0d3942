smctl(1)

# NAME

smctl - watch and steer the smd subnet manager

# DESCRIPTION

*smctl* talks to the *smd*(8) on this host. Any member answers questions, and
passes changes to the master. With *--json* a command prints JSON for scripts.

# COMMANDS

```
@smctl --help
```

# EXIT STATUS

0 for success, 1 for failure, 2 for wrong usage. *smctl health* exits as Nagios
expects instead.

# SEE ALSO

*smd*(8), *smd.conf*(5), and the manual in _share/doc/smd_.
