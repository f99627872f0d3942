# What needs a restart is read from the members, and not from what this run changed, so that the
# next run finishes one that was interrupted.
- name: Check all the files, as the service will read them
  ansible.builtin.command: runuser -u smd -- smd --check
  changed_when: false

- name: Load the kernel's interface for MADs
  ansible.builtin.command: modprobe ib_umad
  changed_when: false

- name: Start the members that are not running
  ansible.builtin.systemd:
    name: smd
    state: started
    enabled: true

# A member makes its socket when it starts.
- name: Find a program or a key that is newer than the running member
  ansible.builtin.command: >-
    find /usr/sbin/smd {{ '/etc/smd/key' if smd_key else '' }} -cnewer /run/smd/control
  register: smd_newer
  changed_when: false

# The dry run makes the member read its files now. It fails on a setting that only the new program
# knows, and that member restarts anyway.
- name: Ask each member for its role, and for the settings that wait for a restart
  ansible.builtin.shell: smctl reload --dry-run >&2; smctl status --json
  register: smd_asked
  changed_when: false

- name: Decide which members restart
  vars:
    status: "{{ smd_asked.stdout | from_json }}"
    waiting: >-
      {{ status.settings.members | default([]) | selectattr('name', 'eq', status.name)
         | map(attribute='needs_restart') | flatten }}
  ansible.builtin.set_fact:
    smd_must_restart: "{{ smd_newer.stdout | length > 0 or waiting | length > 0 }}"
    smd_is_master: "{{ status.master == status.name }}"

- name: Restart them one at a time, and the master last
  ansible.builtin.include_tasks: restart.yml
  loop: >-
    {{ ansible_play_batch | map('extract', hostvars) | selectattr('smd_must_restart')
       | sort(attribute='smd_is_master') | map(attribute='inventory_hostname') | list }}
  loop_control:
    loop_var: smd_member
  run_once: true

- name: Wait until the fabric is up and the standbys are in sync
  ansible.builtin.command: smctl wait --standbys {{ smd_standbys }} --timeout {{ smd_wait_seconds }}
  changed_when: false

- name: Apply the settings and the policy
  ansible.builtin.command: smctl reload --json
  register: smd_reloaded
  changed_when: smd_reloaded.rc == 0 and (smd_reloaded.stdout | from_json).changed
  throttle: 1
