# The package neither starts nor restarts a member, so all hosts can take it at once.
- name: Copy the package
  ansible.builtin.copy:
    src: "{{ smd_deb }}"
    dest: /var/cache/smd.deb
    mode: "0644"
  register: smd_copied
  when: smd_deb | length > 0

- name: Install the package that was copied
  ansible.builtin.apt:
    deb: /var/cache/smd.deb
    allow_downgrade: true
  when:
    - smd_deb | length > 0
    - not (ansible_check_mode and smd_copied is changed)

- name: Install the package from a repository
  ansible.builtin.package:
    name: "{{ smd_package }}"
  when: smd_deb | length == 0
