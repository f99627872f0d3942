- name: Bring the cluster to what the inventory describes
  any_errors_fatal: true
  block:
    - name: Install
      ansible.builtin.import_tasks: install.yml

    - name: Configure
      ansible.builtin.import_tasks: configure.yml

    - name: Put it in force
      ansible.builtin.import_tasks: run.yml
      when: not ansible_check_mode
