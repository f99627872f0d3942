smd:
  hosts:
    sm1:
      smd_priority: 10
    sm2:
      smd_priority: 8
    sm3:
      smd_priority: 6
  vars:
    smd_deb: smd_0.2.0_amd64.deb
    # Made by `smctl keygen key`. `ansible-vault encrypt key` keeps it secret.
    smd_key: "{{ lookup('file', 'key') }}"
    smd_settings:
      routing_engine: ftree
