"""Real Ansible, apt and dpkg on two hosts. A host is a mount namespace in which /etc, /usr and /var
are overlays, so nothing reaches this machine. Only systemd and modprobe have stand-ins."""
import json
import os
import re
import subprocess

from lab import BUILD, PATIENCE, ROOT, LabTest, run, wait_for

MAKE_HOST = """
mount -t tmpfs tmpfs /run
for folder in etc usr var; do
    mkdir /run/$folder /run/$folder.work
    mount -t overlay -o lowerdir=/$folder,upperdir=/run/$folder,workdir=/run/$folder.work \
        overlay /$folder
done
mount -t tmpfs tmpfs /var/lib/apt/lists
cp "$1" /usr/local/sbin/systemctl
ln -s /bin/true /usr/local/sbin/modprobe
cp "$2" /run/member
echo ready
exec sleep infinity
"""
PATH = "/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"


class Host:
    def __init__(self, lab, name):
        simulated = lab.environment(name)
        member, log = lab.folder / f"{name}.env", lab.folder / f"{name}.host"
        member.write_text(f"export SIM_HOST={name} IBSIM_SOCKNAME={simulated['IBSIM_SOCKNAME']}\n"
                          f"PRELOAD={simulated['LD_PRELOAD']} LOG={lab.folder}/{name}.log\n"
                          f"ACTIONS={lab.folder}/actions\n")
        holder = lab.spawn(["unshare", "--mount", "--propagation", "private", "sh", "-ec",
                            MAKE_HOST, "sh", ROOT / "tests/ansible/systemctl", member], log)
        wait_for("the host", lambda: "ready" in log.read_text() or holder.poll() is not None)
        assert holder.poll() is None, f"this test needs root and overlayfs: {log.read_text()}"
        self.enter = ["nsenter", f"--mount=/proc/{holder.pid}/ns/mnt", "env", f"PATH={PATH}"]
        self.python = lab.folder / f"python-{name}"
        self.python.write_text(f'#!/bin/sh\nexec {" ".join(self.enter)} /usr/bin/python3 "$@"\n')
        self.python.chmod(0o755)

    def run(self, *command):
        return run(*self.enter, *command, check=True).stdout


class Role(LabTest):
    def setUp(self):
        self.lab = self.open_lab()
        self.hosts = {name: Host(self.lab, name) for name in ("h0", "h7")}
        for host in self.hosts.values():
            self.addCleanup(host.run, "systemctl", "stop")
        (self.lab.folder / "partitions.conf").write_text("Default=0x7fff, ipoib : ALL=full ;\n")
        self.variables = {
            "ansible_connection": "local", "ansible_become": False,
            "smd_deb": str(next(BUILD.glob("smd_*.deb"))),
            "smd_key": (self.lab.folder / "key").read_text(),
            "smd_listen": "{{ smd_address }}", "smd_wait_seconds": PATIENCE,
            "smd_files": [str(self.lab.folder / "partitions.conf")],
            "smd_settings": {"partitions": "/etc/smd/partitions.conf", "hoq_life": 9}}

    def play(self, succeeds=True):
        """How many tasks changed something, and what was done to the services."""
        folder = self.lab.folder
        hosts = {name: {"ansible_python_interpreter": str(host.python), "smd_priority": 10 - rank,
                        "smd_address": self.lab.address(name)}
                 for rank, (name, host) in enumerate(self.hosts.items())}
        (folder / "hosts.json").write_text(json.dumps({"smd": {"hosts": hosts,
                                                               "vars": self.variables}}))
        (folder / "actions").write_text("")
        done = subprocess.run(
            ["ansible-playbook", "-i", folder / "hosts.json", ROOT / "deploy/ansible/smd.yml"],
            stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=10 * PATIENCE,
            env={**os.environ, "LC_ALL": "C.UTF-8", "ANSIBLE_HOME": str(folder / "ansible"),
                 "ANSIBLE_REMOTE_TMP": str(folder / "remote"), "ANSIBLE_PIPELINING": "1"})
        self.assertEqual(done.returncode == 0, succeeds, done.stdout + done.stderr)
        return (sum(map(int, re.findall(r" changed=(\d+)", done.stdout))),
                (folder / "actions").read_text().splitlines())

    def later_package(self):
        tree, package = self.lab.folder / "later", self.lab.folder / "later.deb"
        run("dpkg-deb", "--raw-extract", self.variables["smd_deb"], tree, check=True)
        control = tree / "DEBIAN/control"
        control.write_text(re.sub(r"(Version: .*)", r"\1+1", control.read_text()))
        run("dpkg-deb", "-Znone", "--build", tree, package, check=True)
        return str(package)

    def assert_in_force(self, setting):
        for host in self.hosts.values():
            status = json.loads(host.run("smctl", "status", "--json"))
            self.assertEqual((status["master"], status["settings"]["members"]), ("h0", []))
            self.assertIn(setting, host.run("cat", "/etc/smd/smd.conf"))

    def test_a_cluster_is_installed_left_alone_changed_and_upgraded(self):
        changed, actions = self.play()
        self.assertGreater(changed, 0)
        self.assertCountEqual(actions, ["start h0", "started h0", "start h7", "started h7"])
        self.assert_in_force("hoq_life = 9;")
        self.assertEqual(self.hosts["h7"].run("systemctl", "is-enabled", "smd"), "enabled\n")
        self.assertEqual(self.hosts["h7"].run("stat", "-c", "%U:%G %a", "/etc/smd/key"),
                         "root:smd 640\n")
        self.assertEqual(self.play(), (0, []))

        # Two files and one reload change. Only the member whose own setting needs it restarts.
        self.variables["smd_settings"]["hoq_life"] = 8
        self.hosts["h7"].run("sh", "-c", "mkdir -p /etc/smd/conf.d; echo 'log_file = "
                             "\"/var/lib/smd/log\";' >/etc/smd/conf.d/log.conf")
        self.assertEqual(self.play(), (4, ["restart h7", "started h7"]))
        self.assert_in_force("hoq_life = 8;")

        # A standby that does not return ends the upgrade, and the next run finishes it.
        self.variables["smd_deb"] = self.later_package()
        self.hosts["h7"].run("touch", "/run/refuse-to-start")
        self.assertEqual(self.play(succeeds=False)[1], ["restart h7"])
        self.hosts["h7"].run("rm", "/run/refuse-to-start")
        self.assertEqual(self.play()[1], ["start h7", "started h7", "restart h0", "started h0"])
        self.assertRegex(self.hosts["h0"].run("dpkg-query", "--show", "smd"), r"\+1$")
        self.assert_whole(self.lab, "h0", "h1")
