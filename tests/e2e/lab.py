"""A simulated fabric with subnet managers on it, which tests and benchmarks drive from outside.
Nothing else in Python starts ibsim, smd or OpenSM on it."""
import ctypes
import glob
import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
import time
import unittest
from collections import namedtuple
from pathlib import Path

import nets
from view import FabricView

ROOT = Path(__file__).resolve().parents[2]
BUILD = (ROOT / os.environ.get("SMD_BUILD", "build")).resolve()
OPENSM = ROOT / "build/opensm"
PATIENCE = int(os.environ.get("SMD_PATIENCE", 60))  # seconds
os.environ["PATH"] += ":/usr/sbin"
os.environ["ASAN_OPTIONS"] = f"verify_asan_link_order=0:suppressions={ROOT}/tests/e2e/ibsim.asan"
os.environ["TSAN_OPTIONS"] = f"suppressions={ROOT}/tests/e2e/ibsim.tsan"
os.environ["LSAN_OPTIONS"] = f"suppressions={ROOT}/tests/e2e/ibsim.lsan:print_suppressions=0"


def wait_for(what, condition):
    """Returns the first true value of the condition."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.02)
    return value


def die_with_parent():
    set_parent_death_signal = 1
    ctypes.CDLL(None).prctl(set_parent_death_signal, signal.SIGKILL)


def run(*command, **options):
    return subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          errors="replace", timeout=2 * PATIENCE, **options)


def unpack(folder, *packages):
    """Unpacks packages that would start a service, and returns what their programs need set."""
    run(ROOT / "tests/unpack-packages", folder, *packages, check=True)
    return {"LD_LIBRARY_PATH": ":".join(map(str, folder.glob("usr/lib/*-linux-*")))}


def unpack_opensm():
    return unpack(OPENSM, "opensm", "libopensm9", "libosmcomp5", "libosmvendor5")


# As count_smps.c keeps them. The times are those of time.monotonic_ns.
Counts = namedtuple("Counts", "smps table_writes lft_writes written_at lft_written_at")


class Manager:
    """The process of one subnet manager, named after the node that it runs on."""

    def __init__(self, lab, name, command, log_path, **environment):
        self.lab, self.name, self.log_path = lab, name, log_path
        self.counts_path = lab.folder / f"counts-{len(lab.processes)}"
        environment = lab.environment(name, **environment)
        if lab.counts_smps:
            self.counts_path.write_bytes(bytes(8 * len(Counts._fields)))
            environment["SMP_COUNTS"] = str(self.counts_path)
            environment["LD_PRELOAD"] += f":{BUILD}/tests/count_smps.so"
        self.started_at = time.monotonic_ns()
        self.process = lab.spawn(lab.command_on(name, command, environment), log_path)

    def log(self):
        return self.log_path.read_text(errors="replace")

    def counts(self):
        """What it has passed to umad_send, in a lab that counts SMPs."""
        return Counts(*struct.unpack(f"{len(Counts._fields)}Q", self.counts_path.read_bytes()))

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def memory_kib(self, kind="VmRSS"):
        """VmHWM is the peak."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{kind}:\s*(\d+)", status)[1])

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        return self.process.wait(PATIENCE)


class Member(Manager):
    """One smd, and the smctl of the same build."""

    def __init__(self, lab, name, flags, build, **environment):
        super().__init__(lab, name, [build / "smd", *flags], lab.folder / f"{name}.log",
                         **environment)
        self.build, self.socket = build, lab.folder / name / "control"

    def smctl(self, *words):
        return run(self.build / "smctl", "--socket", self.socket, *words)

    def must(self, *words):
        done = self.smctl(*words)
        assert done.returncode == 0, f"smctl {words}: {done.stderr}\n{self.log()}"
        return done.stdout

    def json(self, *words):
        return json.loads(self.must(*words, "--json"))

    def status(self):
        return self.json("status")

    def row(self, name):
        """What this member says of one SM; empty if it does not know it."""
        return next((sm for sm in self.status()["members"] if sm["name"] == name), {})

    def wait(self, master=None, standbys=0):
        """Waits until the fabric has converged under that master, by default this member."""
        self.must("wait", "--master", master or self.name, "--standbys", standbys,
                  "--timeout", PATIENCE)
        return self


class Lab:
    def __init__(self, net, counts_smps=False):
        self.folder = Path(tempfile.mkdtemp(prefix="smd-test-"))
        self.processes, self.members, self.reserved = [], [], {}
        self.counts_smps = counts_smps
        self.marks = 0
        (self.folder / "net").write_text(net)
        run(BUILD / "smctl", "keygen", self.folder / "key", check=True)
        self.simulator = self.spawn(
            [*self.simulator_command(), *nets.simulator_limits(net), "net"],
            self.folder / "ibsim.log", env={**os.environ, "IBSIM_SOCKNAME": self.folder.name},
            stdin=subprocess.PIPE, text=True)
        self.console()

    def simulator_command(self):
        return ["ibsim", "-s"]

    def command_on(self, node, command, environment):
        """The command that runs a program on a node. Only that program gets the preload."""
        return ["env", *(f"{name}={value}" for name, value in environment.items()
                         if os.environ.get(name) != value), *command]

    def close(self):
        """Members are stopped in good order, so that a sanitizer can report what leaked."""
        try:
            for member in self.members:
                if member.process.poll() is None:
                    member.process.send_signal(signal.SIGCONT)
                    assert member.stop() == 0, member.log()
                assert "Sanitizer" not in member.log(), member.log()
                assert "runtime error" not in member.log(), member.log()
        finally:
            for process in reversed(self.processes):
                process.kill()
                process.communicate()
            for holder in self.reserved.values():
                holder.close()
            shutil.rmtree(self.folder)

    def spawn(self, command, log_path, **options):
        with open(log_path, "a") as log:
            self.processes.append(subprocess.Popen(
                [str(word) for word in command], cwd=self.folder, stdout=log, stderr=log,
                preexec_fn=die_with_parent, **options))
        return self.processes[-1]

    def environment(self, node, **more):
        return {**os.environ, "IBSIM_SOCKNAME": self.folder.name, "SIM_HOST": node,
                "LD_PRELOAD": glob.glob("/usr/lib/*/umad2sim/libumad2sim.so")[0], **more}

    def address(self, label):
        """A loopback address for this label. It stays bound, so that nobody else is given it."""
        if label not in self.reserved:
            self.reserved[label] = socket.socket()
            self.reserved[label].setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            self.reserved[label].bind(("127.0.0.1", 0))
        return "%s:%d" % self.reserved[label].getsockname()

    def start(self, node, *flags, priority=0, peers=(), build=BUILD, **environment):
        own = ["--simulated", "--name", node, "--priority", priority, "--state-dir", node]
        if peers:
            own += ["--key-file", "key", "--listen", self.address(node)]
            own += [word for peer in peers for word in ("--peer", self.address(peer))]
        self.members.append(Member(self, node, [*own, *flags], build, **environment))
        return self.members[-1]

    def cluster(self, *nodes, flags=()):
        """Members in falling order of priority, once the first leads and the rest are in sync."""
        members = [self.start(node, *flags, priority=10 - rank, peers=nodes)
                   for rank, node in enumerate(nodes)]
        members[0].wait(standbys=len(nodes) - 1)
        return members

    def start_opensm(self, node, *flags, settings=""):
        """`settings` are added to its opensm.conf, which is opensm-NODE/conf."""
        home = self.folder / f"opensm-{node}"
        home.mkdir(exist_ok=True)
        with open(home / "conf", "a") as conf:
            conf.write(settings)
        command = [OPENSM / "usr/sbin/opensm", "-F", home / "conf", "-f", home / "log", *flags]
        return Manager(self, node, command, home / "output", OSM_CACHE_DIR=str(home),
                       OSM_TMP_DIR=str(home), **unpack_opensm())

    def type(self, *lines):
        """Types at ibsim's console, and returns at once."""
        self.simulator.stdin.write("".join(f"{line}\n" for line in lines))
        self.simulator.stdin.flush()

    def console(self, *lines):
        """Types at ibsim's console, and returns once it has acted."""
        self.marks += 1
        mark = f"mark-{self.marks}-"
        self.type(*lines, f'Dump "{mark}"')
        wait_for("the console", lambda: mark in (self.folder / "ibsim.log").read_text())

    def run(self, node, *command):
        """Runs a stock tool, or any other libibumad program, on a node."""
        return run(*self.command_on(node, command, self.environment(node)), cwd=self.folder)

    def sm_state(self, node):
        """MASTER, STANDBY, DISCOVER or NOTACT, as sminfo says it; empty without an answer."""
        return self.run(node, "sminfo", "-D", "0").stdout.partition("SMINFO_")[2].strip()

    def view(self, node="h0"):
        return FabricView(lambda *command: self.run(node, *command).stdout)


class LabTest(unittest.TestCase):
    maxDiff = None

    def open_lab(self, net=None, **options):
        lab = Lab(net or nets.fat_tree(), **options)
        self.addCleanup(lab.close)
        return lab

    def assert_whole(self, lab, master, node="h0"):
        """Asserts that the fabric works under the SM on that node, and returns what was seen."""
        view = lab.view(node)
        self.assertEqual(view.faults(master), [])
        return view
