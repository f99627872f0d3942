"""The CPU time of the loop's longest turn, on each of a pair of members: [RADIX].
The timers are long, so that a busy machine causes no election."""
import shutil
import struct
import sys
from pathlib import Path

from lab import BUILD, Lab, wait_for
from nets import whole_fat_tree
from web import Client

PAIR = ("h0", "h7")
GROUPS = 4
FLAGS = ["--routing-engine=ftree", "--takeover-ms=30000", "--stuck-ms=600000",
         "--counter-query-rate=100000", "--counter-interval-ms=60000"]


class Pair:
    def __init__(self, lab):
        self.lab = lab
        for node in PAIR:
            (lab.folder / f"turn-{node}").write_bytes(bytes(8))

    def start(self, node):
        address = self.lab.address(f"http-{node}")
        preload = f"{self.lab.environment(node)['LD_PRELOAD']}:{BUILD}/bench/time_turns.so"
        member = self.lab.start(node, *FLAGS, "--http", address, priority=10 - PAIR.index(node),
                                peers=PAIR, LD_PRELOAD=preload, LONGEST_TURN=f"turn-{node}")
        member.web = Client(address)
        return member

    def take_longest_ms(self, node):
        with open(self.lab.folder / f"turn-{node}", "r+b") as file:
            nanoseconds, = struct.unpack("Q", file.read())
            file.seek(0)
            file.write(bytes(8))
        return f"{nanoseconds / 1e6:.1f}" if nanoseconds else "-"

    def settle(self, links):
        """Waits until both members know a converged subnet with that many links."""
        for member in self.master, self.standby:
            wait_for("the subnet", lambda member=member: count_links(member) == links)
            member.wait(self.master.name, standbys=1)

    def bringup(self):
        self.master = self.start(PAIR[0])
        wait_for("the socket", lambda: self.master.smctl("status").returncode == 0)
        self.standby = self.start(PAIR[1])
        self.settle(count_links(self.master.wait(standbys=1)))

    def lose(self, target, links):
        left = count_links(self.master) - links
        self.lab.console(f"Unlink {target}")
        self.settle(left)

    def sync(self):
        self.standby.kill()
        shutil.rmtree(self.lab.folder / PAIR[1])
        self.standby = self.start(PAIR[1])
        self.standby.wait(self.master.name, standbys=1)
        self.settle(count_links(self.master))

    def scrape(self):
        wait_for("a round of counters", lambda: self.master.status()["counters"]["rounds"])
        for member in (self.master, self.standby) * 2:
            reply = member.web.get("/metrics?ports=all")
            assert reply.text.count("\n") > 2 * count_links(member), reply.text[:200]

    def keep_plan(self):
        (self.lab.folder / "plan.csv").write_text(self.master.must("cables", "plan"))
        self.standby.must("cables", "keep", self.lab.folder / "plan.csv")

    def join(self):
        ports = self.master.web.get("/api/adapter-ports").json()["ports"]
        (self.lab.folder / "guids").write_text(" ".join(port["guid"] for port in ports))
        sm_lid = next(port["lid"] for port in ports if port["name"] == self.master.name)
        done = self.lab.run("h3", sys.executable, "-B", Path(__file__).with_name("join_groups.py"),
                            sm_lid, GROUPS, "guids")
        assert "joined" in done.stdout, done.stderr
        self.settle(count_links(self.master))

    def take_over(self):
        self.master.kill()
        self.standby.wait()
        self.take_longest_ms(self.master.name)

    def hand_back(self):
        self.master = self.start(PAIR[0])
        self.master.wait(standbys=1)
        self.settle(count_links(self.master))


def count_links(member):
    return (member.status().get("subnet") or {}).get("links")


def measure(pair, radix):
    print(f"{f'{radix ** 3 // 4:,} hosts':24}  master  standby  (ms of CPU)")
    for name, phase in {
        "bringup": pair.bringup,
        "a lost cable": lambda: pair.lose(f'"leaf1"[{radix}]', 1),
        "a lost spine": lambda: pair.lose(f'"spine{radix}"', radix),
        "scrapes of every port": pair.scrape,
        "keeping a cable plan": pair.keep_plan,
        f"all hosts join {GROUPS} groups": pair.join,
        "a new standby's sync": pair.sync,
        "a takeover": pair.take_over,
        "a restart and a handover": pair.hand_back,
    }.items():
        phase()
        master, standby = map(pair.take_longest_ms, PAIR)
        print(f"{name:24}{master:>8}{standby:>9}", flush=True)


if __name__ == "__main__":
    ports = int(sys.argv[1]) if sys.argv[1:] else 36
    simulated = Lab(whole_fat_tree(3, ports))
    try:
        measure(Pair(simulated), ports)
    finally:
        simulated.close()
