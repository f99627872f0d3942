"""Members as separate hosts, each in a network namespace of this test's own. One bridge carries
their stream. Another carries ibsim's packets, whose Unix sockets do not cross namespaces."""
import os

from lab import Lab, LabTest, run

HOSTS = {"h0": 1, "h3": 2, "h7": 3}
STREAM, FABRIC = "198.18.1", "198.18.2"


def namespace(name):
    return f"smd-test-{os.getpid()}-{name}"


def inside(name):
    return ["ip", "netns", "exec", namespace(name)]


def ip(name, *lines):
    run("ip", "-n", namespace(name), "-batch", "-", input="\n".join(lines), check=True)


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
               "link set hub up")
            for host, number in HOSTS.items():
                ip(network, f"link add to-{host} type veth peer {network} netns {namespace(host)}",
                   f"link set to-{host} master hub up")
                ip(host, f"address add {prefix}.{number}/24 dev {network}",
                   f"link set {network} up")

    def firewall(self, host, rules):
        run(*inside(host), "nft", "-f", "-", input=rules, check=True)
