# A file from `make deb`, on the machine that runs Ansible. Without one, smd_package is installed
# from the host's repositories.
smd_deb: ""
smd_package: smd

# What `smctl keygen` prints. A cluster of one needs no key.
smd_key: ""

# All the members of one fabric, whether or not this run is limited to some of them.
smd_members: "{{ groups['smd'] }}"
smd_priority: 0
# The other members dial smd_address, a HOST:PORT that a host may set. It is the host's name in the
# inventory and smd_port otherwise.
smd_port: 7470
smd_listen: "0.0.0.0:{{ smd_port }}"

# Any other setting of smd.conf(5). Give paths in full. The first is for the whole cluster, and the
# second for what one host adds, such as guid.
smd_settings: {}
smd_host_settings: {}
# Files to copy into /etc/smd, such as partitions.conf.
smd_files: []

# No member restarts unless this many standbys are in sync. Lower it while one is in maintenance.
smd_standbys: "{{ smd_members | length - 1 }}"
smd_wait_seconds: 300
