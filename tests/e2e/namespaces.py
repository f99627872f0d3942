"""Members as separate hosts, each in a network namespace of this test's own. One bridge carries
their stream. Another carries ibsim's packets, whose Unix sockets do not cross namespaces."""
import json
import os

from lab import Lab, LabTest, run, wait_for

HOSTS = {"h0": 1, "h3": 2, "h7": 3}
STREAM, FABRIC = "198.18.1", "198.18.2"


def namespace(name):
    return f"smd-test-{os.getpid()}-{name}"


def inside(name):
    return ["ip", "netns", "exec", namespace(name)]


def ip(name, *lines):
    run("ip", "-n", namespace(name), "-batch", "-", input="\n".join(lines), check=True)


def bring_up(link):
    """An IPv6 address of the link's own would appear a second or two later, and Chromium fails
    every request under way when the addresses change."""
    return f"link set {link} addrgenmode none", f"link set {link} up"


def links_are_up(name):
    links = json.loads(run("ip", "-n", namespace(name), "-json", "link", check=True).stdout)
    return all(link["operstate"] == "UP" for link in links
               if "UP" in link["flags"] and "LOOPBACK" not in link["flags"])


class SpreadLab(Lab):
    def simulator_command(self):
        return [*inside("fabric"), *super().simulator_command(), "-r"]

    def environment(self, node, **more):
        return super().environment(node, IBSIM_SERVER_NAME=f"{FABRIC}.100", **more)

    def command_on(self, node, command, environment):
        return [*inside(node if node in HOSTS else "fabric"),
                *super().command_on(node, command, environment)]

    def start_host(self, node, *flags):
        peers = [f"--peer={STREAM}.{number}:7470" for number in HOSTS.values()]
        return self.start(node, "--key-file=key", "--listen=0.0.0.0:7470", *peers, *flags,
                          priority=10 - HOSTS[node])


class SpreadTest(LabTest):
    def setUp(self):
        for name in ["fabric", "stream", *HOSTS]:
            made = run("ip", "netns", "add", namespace(name))
            if made.returncode:
                self.skipTest(f"network namespaces cannot be made here: {made.stderr.strip()}")
            self.addCleanup(run, "ip", "netns", "delete", namespace(name))
            ip(name, "link set lo up")
        for network, prefix in [("fabric", FABRIC), ("stream", STREAM)]:
            ip(network, "link add hub type bridge", f"address add {prefix}.100/24 dev hub",
               *bring_up("hub"))
            for host, number in HOSTS.items():
                ip(network, f"link add to-{host} type veth peer {network} netns {namespace(host)}",
                   f"link set to-{host} master hub", *bring_up(f"to-{host}"))
                ip(host, f"address add {prefix}.{number}/24 dev {network}", *bring_up(network))
        wait_for("the links", lambda: all(map(links_are_up, ["fabric", "stream", *HOSTS])))

    def firewall(self, host, rules):
        run(*inside(host), "nft", "-f", "-", input=rules, check=True)
