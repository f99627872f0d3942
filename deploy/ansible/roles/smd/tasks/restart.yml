# A task that runs once ends the play for every host if it fails.
- name: Restart one member
  delegate_to: "{{ smd_member }}"
  run_once: true
  vars:
    smd_wait: smctl wait --standbys {{ smd_standbys }} --timeout {{ smd_wait_seconds }}
  block:
    - name: Wait until the cluster can spare {{ smd_member }}
      ansible.builtin.command: "{{ smd_wait }}"
      changed_when: false

    - name: Restart {{ smd_member }}
      ansible.builtin.systemd:
        name: smd
        state: restarted

    - name: Wait for the return of {{ smd_member }}
      ansible.builtin.command: "{{ smd_wait }}"
      changed_when: false
