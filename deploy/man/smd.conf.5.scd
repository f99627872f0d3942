smd.conf(5)

# NAME

smd.conf - settings of the smd subnet manager

# DESCRIPTION

Each setting is a line _name_ *=* _value_*;* in libconfig's syntax. Texts go in
double quotes, and lists in square brackets. *#* starts a comment. A relative
path starts from the file's own folder. The file may hold up to 1 MiB.

*smd --check* checks the file, and names the line of any mistake.

Most settings are the cluster's: *smctl reload* on any member puts that member's
values in force on all of them. *smctl status* names each setting in which a
member's file differs from what is in force, or that waits for a restart.

# SETTINGS

Each is shown with its default.

```
@smd --simulated --print-config
```

# SEE ALSO

*smd*(8), *smctl*(1)
