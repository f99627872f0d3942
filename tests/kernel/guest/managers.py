"""Two subnet managers of one kind on a rig: the master on h0, and its standby on h4."""
import os
import shutil
import signal

from hosts import PATIENCE, wait_for

ONE_PARTITION = "Default=0x7fff, ipoib : ALL=full ;\n"


class Pair:
    def __init__(self, rig, partitions=ONE_PARTITION):
        self.rig, self.hosts, self.processes = rig, (rig.hosts[0], rig.hosts[4]), {}
        self.partitions = rig.folder / "partitions.conf"
        self.partitions.write_text(partitions)
        for host in self.hosts:
            self.home(host).mkdir()
        self.prepare()
        self.restore()

    def home(self, host):
        return self.rig.folder / host.name

    def restore(self):
        """Starts whichever is not running, and returns once h0 leads and h4 stands by."""
        for host, priority in zip(self.hosts, (10, 5)):
            if host not in self.processes or self.processes[host].poll() is not None:
                self.processes[host] = self.start(host, priority)
            self.wait_for_master(self.hosts[0])
        self.wait_for_standby()

    def signal_master(self, number):
        self.processes[self.hosts[0]].send_signal(number)

    def wait_for_master(self, master):
        """Returns once every other host's port names it."""
        others = [host for host in self.rig.hosts if host.is_up and host not in self.hosts]
        wait_for(f"{master.name} to lead", lambda: master.lid and all(
            int(host.port("sm_lid"), 16) == master.lid for host in others))


class Smd(Pair):
    """h4's member runs as the service's user. A veth pair stands for the management network."""
    title = "smd"
    flags = ()

    def prepare(self):
        first, second = self.hosts
        first.ip(f"link add eth0 type veth peer eth0 netns {second.handle}")
        for host, user in zip(self.hosts, ("root", "smd")):
            host.ip(f"address add 192.168.0.{host.number + 1}/24 dev eth0", "link set eth0 up",
                    "link set lo up")
            shutil.chown(self.home(host), user, user)
        self.key = self.rig.folder / "key"
        first.must("smctl", "keygen", self.key)
        shutil.chown(self.key, "smd", "smd")

    def start(self, host, priority):
        (peer,) = set(self.hosts) - {host}
        return self.rig.start(
            host, f"smd-{host.name}.log", "smd", "--name", host.name, "--priority", priority,
            "--state-dir", self.home(host), "--socket", self.home(host) / "control",
            "--partitions", self.partitions, "--key-file", self.key, *self.flags,
            "--listen", f"192.168.0.{host.number + 1}:7470",
            "--peer", f"192.168.0.{peer.number + 1}:7470", user=self.home(host).owner())

    def command(self, *words):
        return "smctl", "--socket", self.home(self.hosts[0]) / "control", *words

    def smctl(self, *words):
        return self.hosts[0].must(*self.command(*words))

    def wait_for_standby(self):
        self.smctl("wait", "--master", "h0", "--standbys", 1, "--timeout", PATIENCE)

    def begin_handover(self):
        """Returns as soon as the master has the command."""
        self.rig.start(self.hosts[0], "smctl.log", *self.command("handover", "--to", "h4"))


class OpenSm(Pair):
    """Tuned as in the benchmarks, to take over as soon as it can."""
    title = "OpenSM"
    SETTINGS = "max_wire_smps 32\nsminfo_polling_timeout 100\npolling_retry_number 2\n"

    def prepare(self):
        pass

    def configure(self, host, priority):
        (self.home(host) / "conf").write_text(f"{self.SETTINGS}sm_priority {priority}\n")

    def start(self, host, priority):
        self.configure(host, priority)
        home, log = self.home(host), f"opensm-{host.name}.log"
        return self.rig.start(
            host, log, "opensm", "-F", home / "conf", "-P", self.partitions, "-d2",
            "-f", self.rig.folder / log,
            env={**os.environ, "OSM_CACHE_DIR": str(home), "OSM_TMP_DIR": str(home)})

    def wait_for_standby(self):
        def state(host):
            return host.run("sminfo", "-D", "0")[1].partition("SMINFO_")[2].strip()

        wait_for("h4 to stand by", lambda: [*map(state, self.hosts)] == ["MASTER", "STANDBY"])

    def begin_handover(self):
        self.configure(self.hosts[1], 15)
        self.processes[self.hosts[1]].send_signal(signal.SIGHUP)
