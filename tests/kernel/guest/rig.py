"""The model fabric, with eight Linux hosts on it. h0 to h3 are on leaf0, and h4 to h7 on leaf1."""
import contextlib
import faulthandler
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

from hosts import Host

HUNG_SECONDS = 120  # by the guest's clock, for one test


class Rig:
    def __init__(self):
        self.folder = Path(tempfile.mkdtemp())
        self.folder.chmod(0o755)
        self.processes = []
        subprocess.run(["dmesg", "-c"], stdout=subprocess.DEVNULL, check=True)
        self.fabric = subprocess.Popen(["fabric"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                       text=True)
        assert self.fabric.stdout.readline(), "the fabric did not start"
        self.hosts = [Host(number) for number in range(8)]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self.processes:
            process.kill()
            process.wait()
        for host in self.hosts:
            host.close()
        self.fabric.communicate()
        shutil.rmtree(self.folder)

    def tell(self, command):
        """Returns the fabric's answer. fabric/main.c lists the commands."""
        print(command, file=self.fabric.stdin, flush=True)
        answer = self.fabric.stdout.readline()
        assert answer, "the fabric has ended"
        return answer.strip()

    def boot(self, *numbers):
        """Boots those hosts with fixed addresses, and returns once udev has seen their devices."""
        for number in numbers:
            self.hosts[number].boot()
            self.hosts[number].take_address()
        subprocess.run(["udevadm", "settle"], check=True)

    def wait_until_joined(self):
        for host in self.hosts:
            if host.is_up:
                host.wait_until_joined()

    def start(self, host, log, *command, **options):
        """Runs a program until the rig closes."""
        with open(self.folder / log, "a") as output:
            self.processes.append(host.spawn(*command, stdout=output, stderr=output, **options))
        return self.processes[-1]

    def kernel_log(self):
        text = subprocess.run(["dmesg"], capture_output=True, text=True, check=True).stdout
        return re.sub(r".* (debugfs|IPv6: ADDRCONF).*\n", "", text)

    def print_logs(self):
        logs = {path.name: path.read_text(errors="replace") for path in self.folder.glob("*.log")}
        logs.update(kernel=self.kernel_log(), misuse=self.tell("misuse"))
        for name, text in logs.items():
            print(f"--- {name}", *text.splitlines()[-25:], sep="\n")

    @contextlib.contextmanager
    def explaining(self):
        """Prints the end of each log if the block fails."""
        try:
            yield
        except Exception:
            self.print_logs()
            raise


class RigTest(unittest.TestCase):
    """The tests of a class share one rig, which its `prepare` sets up."""

    @classmethod
    def setUpClass(cls):
        cls.rig = cls.enterClassContext(Rig())
        cls.hosts = cls.rig.hosts
        with cls.rig.explaining():
            cls.prepare()

    def run(self, result):
        before = len(result.failures + result.errors)
        faulthandler.dump_traceback_later(HUNG_SECONDS, exit=True)
        super().run(result)
        faulthandler.cancel_dump_traceback_later()
        if len(result.failures + result.errors) > before:
            self.rig.print_logs()


class FreshRigTest(RigTest):
    """Each test has a rig of its own."""

    @classmethod
    def setUpClass(cls):
        pass

    def setUp(self):
        super().setUpClass()

    def run(self, result):
        super().run(result)
        self.doClassCleanups()
