smd.conf(5)

# NAME

smd.conf - settings of the smd subnet manager

# DESCRIPTION

Each setting is a line _name_ *=* _value_*;* in libconfig's syntax. Texts go in
double quotes, and lists in square brackets. *#* starts a comment. A relative
path starts from the file's own folder. The file may hold up to 1 MiB.

After _/etc/smd/smd.conf_, *smd* reads _/etc/smd/conf.d/\*.conf_ in the order of
their names. A later file wins.

*smd --check* checks the files, and names the line of any mistake.

Most settings belong to the cluster, and restarting a member that has peers does
not change them. To change one, edit the file on any member and run
*smctl reload* there, which puts that member's values in force on all members.
Then make the same edit on the others. *smctl status* names each setting in which a
member's file differs from what is in force, or that waits for a restart.

# SETTINGS

Each is shown with its default.

```
@smd --simulated --print-config
```

# SEE ALSO

*smd*(8), *smctl*(1)
