# make test-ansible   Ansible runs the role of deploy/ansible on two hosts, which are mount namespaces

.PHONY: test-ansible

test-ansible:
	@deploy/install-packages build simulate ansible
	@$(MAKE) deb
	SMD_BUILD=$(BUILD) SMD_TESTS=tests/ansible python3 -B tests/e2e/run.py
