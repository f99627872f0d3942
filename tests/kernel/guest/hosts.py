"""A host: a network namespace with one adapter, and the programs that run in it."""
import contextlib
import ctypes
import os
import pwd
import socket
import subprocess
import time
from pathlib import Path

PATIENCE = 30
DRIVER = Path("/sys/module/soft_hca/parameters")
NEW_NETWORK, NEW_MOUNTS = 0x40000000, 0x20000
libc = ctypes.CDLL(None, use_errno=True)


def wait_for(what, condition):
    """Returns the first true value of the condition."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return value


def call(function, *arguments):
    if function(*arguments):
        raise OSError(ctypes.get_errno(), function.__name__)


class Host:
    def __init__(self, number):
        self.number, self.name, self.is_up = number, f"h{number}", False
        home = os.open("/proc/self/ns/net", os.O_RDONLY)
        call(libc.unshare, NEW_NETWORK)
        self.namespace = os.open("/proc/self/ns/net", os.O_RDONLY)
        # A join for a router solicitation would wait 3 s for a master that has just died. All hosts
        # share IPoIB's one queue of flushes, so one host's wait would hold up all the others.
        Path("/proc/sys/net/ipv6/conf/default/router_solicitations").write_text("0")
        # sysfs shows the devices of the namespace in which it was mounted.
        self.sys = Path("/run", self.name)
        self.sys.mkdir(exist_ok=True)
        call(libc.mount, b"sysfs", bytes(self.sys), b"sysfs", 0, None)
        call(libc.setns, home, NEW_NETWORK)
        self.home, self.handle = home, f"/proc/{os.getpid()}/fd/{self.namespace}"

    def close(self):
        if self.is_up:
            self.shut_down()
        call(libc.umount, bytes(self.sys))
        os.close(self.namespace)
        os.close(self.home)

    @contextlib.contextmanager
    def entered(self):
        call(libc.setns, self.namespace, NEW_NETWORK)
        try:
            yield
        finally:
            call(libc.setns, self.home, NEW_NETWORK)

    def boot(self):
        """Loads the adapter's driver, and brings ib0 up with no address."""
        with self.entered():
            (DRIVER / "add").write_text(str(self.number))
        self.is_up = True
        # IPoIB makes its interface in the first namespace, wherever the adapter is.
        subprocess.run(["ip", "link", "set", "ib0", "netns", self.handle, "up"], check=True)

    def shut_down(self):
        (DRIVER / "remove").write_text(str(self.number))
        self.is_up = False

    def spawn(self, *command, user="root", **options):
        account = pwd.getpwnam(user)

        def enter():
            call(libc.setns, self.namespace, NEW_NETWORK)
            call(libc.unshare, NEW_MOUNTS)
            call(libc.mount, b"sysfs", b"/sys", b"sysfs", 0, None)
            os.setgid(account.pw_gid)
            os.setuid(account.pw_uid)

        return subprocess.Popen([str(word) for word in command], preexec_fn=enter, **options)

    def run(self, *command, **options):
        """Returns the exit status, and all that was printed."""
        process = self.spawn(*command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                             errors="replace", **options)
        output = process.communicate()[0]
        return process.returncode, output

    def must(self, *command, **options):
        status, output = self.run(*command, **options)
        assert status == 0, f"{command} on {self.name}:\n{output}"
        return output

    def ip(self, *commands):
        with self.entered():
            subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)

    def port(self, attribute):
        path = self.sys / f"class/infiniband/soft{self.number}/ports/1/{attribute}"
        return path.read_text().strip()

    def interface(self, name, attribute):
        return (self.sys / "class/net" / name / attribute).read_text().strip()

    @property
    def guid(self):
        return "0x" + self.port("gids/0").replace(":", "")[16:]

    @property
    def lid(self):
        return int(self.port("lid"), 16)

    def address(self, network=0, version=4):
        """Network 0 is on ib0, and any other on the child interface with that P_Key."""
        return (f"10.0.{network}.{self.number + 1}" if version == 4
                else f"fd00:{network}::{self.number + 1}")

    def take_address(self, interface="ib0", network=0):
        self.ip(f"address add {self.address(network)}/24 dev {interface}",
                f"address add {self.address(network, 6)}/64 dev {interface} nodad")

    def add_child(self, pkey, network=None):
        """Returns the name of a new interface in that partition."""
        name = f"ib0.{pkey | 0x8000:x}"
        self.ip(f"link add link ib0 name {name} up type ipoib pkey {pkey | 0x8000}")
        self.take_address(name, network or pkey)
        return name

    def has_joined(self, interface="ib0"):
        """IPoIB raises the carrier once SA has let it into the broadcast group."""
        return self.interface(interface, "carrier") == "1"

    def wait_until_joined(self, interface="ib0"):
        wait_for(f"{self.name} to join on {interface}", lambda: self.has_joined(interface))

    def reaches(self, address, *flags):
        return self.run("ping", "-n", "-c1", "-w3", *flags, address)[0] == 0

    def udp_socket(self, port=0, family=socket.AF_INET):
        with self.entered():
            udp = socket.socket(family, socket.SOCK_DGRAM)
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"ib0")
        udp.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        udp.settimeout(0.1)
        udp.bind(("", port))
        return udp
