"""Topology files for ibsim. Hosts are named h0, h1 and so on."""
import itertools
import re

KINDS = {"h": "Hca", "r": "Rt"}


def from_cables(cables):
    """Ports are numbered in the order of the cables. A name that starts with h is a host, one that
    starts with r a router, and any other a switch."""
    ports = {}
    for a, b in cables:
        at_a, at_b = ports.setdefault(a, []), ports.setdefault(b, [])
        at_a.append(f'"{b}"[{len(at_b) + 1}]')
        at_b.append(f'"{a}"[{len(at_a)}]')
    # ibsim would give a router the GUID 0, which no SM accepts.
    return "rtguid=0x300000\n" + "\n".join(
        f'{KINDS.get(name[0], "Switch")} {len(ends)} "{name}"\n'
        + "".join(f"[{number}] {end}\n" for number, end in enumerate(ends, 1))
        for name, ends in ports.items())


def simulator_limits(net):
    """ibsim's flags for tables that hold this net, and every unicast LID."""
    nodes = re.findall(r"^(Switch|Hca|Ca|Rt)\s+(\d+)", net, re.M)
    return [f"-N{len(nodes) + 1}", f"-S{sum(kind == 'Switch' for kind, _ in nodes) + 1}",
            f"-P{sum(int(ports) + 1 for _, ports in nodes) + 256}", "-L49152"]


def fat_tree(leaves=4, spines=2, hosts_each=2):
    hosts = [(f"h{n}", f"leaf{n // hosts_each}") for n in range(leaves * hosts_each)]
    return from_cables(hosts + [(f"leaf{leaf}", f"spine{spine}")
                                for leaf in range(leaves) for spine in range(spines)])


def whole_fat_tree(levels, radix):
    """Two or three levels of switches with that many ports, all of them in use."""
    half = radix // 2
    if levels == 2:
        return fat_tree(radix, half, half)
    leaves = range(radix * half)
    return from_cables(
        [(f"h{n}", f"leaf{n // half}") for n in range(len(leaves) * half)]
        + [(f"leaf{n}", f"spine{n // half * half + up}") for n in leaves for up in range(half)]
        + [(f"spine{n}", f"core{n % half * half + up}") for n in leaves for up in range(half)])


def ring(size):
    return from_cables([(f"h{n}", f"s{n}") for n in range(size)]
                       + [(f"s{n}", f"s{(n + 1) % size}") for n in range(size)])


def torus(*sides):
    def name(place, step_along=None):
        return "s" + "-".join(str((at + (axis == step_along)) % sides[axis])
                              for axis, at in enumerate(place))

    places = list(itertools.product(*map(range, sides)))
    return from_cables([(f"h{n}", name(place)) for n, place in enumerate(places)]
                       + [(name(place), name(place, axis))
                          for axis in range(len(sides)) for place in places])
