- name: Require a key for the members' stream
  ansible.builtin.assert:
    that: smd_key | length > 0 or smd_members | length == 1
    fail_msg: Set smd_key to what `smctl keygen` prints.
    quiet: true

- name: Write the key
  ansible.builtin.copy:
    content: "{{ smd_key | trim }}\n"
    dest: /etc/smd/key
    owner: root
    group: smd
    mode: "0640"
  no_log: true
  when: smd_key | length > 0

# These files and smd.conf may hold passwords and the fabric's keys, so no diff shows them.
- name: Copy the files that the settings name
  ansible.builtin.copy:
    src: "{{ item }}"
    dest: /etc/smd/
    owner: root
    group: smd
    mode: "0640"
  diff: false
  loop: "{{ smd_files }}"

- name: Write smd.conf
  ansible.builtin.template:
    src: smd.conf.j2
    dest: /etc/smd/smd.conf
    owner: root
    group: smd
    mode: "0640"
    validate: smd --check --config %s
  diff: false
