# ansible-playbook -i inventory.yml smd.yml
- name: Install, configure and upgrade the subnet managers
  hosts: smd
  become: true
  gather_facts: false
  roles:
    - smd
