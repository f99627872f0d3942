"""Many HTTP clients at once, on every route that the table of commands gives."""
import asyncio
import itertools
import json
import random
import time
from collections import Counter, defaultdict

from lab import BUILD, run
from web import ADMIN, basic

SHARED_PKEY, UNUSED_PKEY = 0x10, 0x7000
NOBODY = "0x00ee000000000001"
# These name something that is not there, or that an ordinary member lacks.
REFUSALS = {"retire": {404}, "replace": {404}, "forget": {404}, "observe": {400},
            # These depend on what other clients have just done.
            "cables-check": {404}, "cables-keep": {400},
            "undrain": {404, 409}, "drain": {409}, "policy-diff": {404}, "policy-rollback": {404},
            "job-show": {404},
            # There may be no sample yet.
            "history-map": {404}}


def command_table():
    return json.loads(run(BUILD / "smctl", "list-commands", check=True).stdout)


async def ask(address, method, path, body=None):
    """The status, the headers in lower case, and the body."""
    reader, writer = await asyncio.open_connection(*address.split(":"))
    try:
        sent = json.dumps(body) if body else ""
        writer.write(f"{method} {path} HTTP/1.0\r\nAuthorization: {basic(ADMIN)}\r\n"
                     f"Content-Length: {len(sent)}\r\n\r\n{sent}".encode())
        head, _, text = (await reader.read()).partition(b"\r\n\r\n")
        return int(head.split()[1]), head.lower(), text
    finally:
        writer.close()


def all_at_once(address, requests):
    """The status of each (method, path, body)."""
    async def gather():
        return await asyncio.gather(*(ask(address, *request) for request in requests))
    return [status for status, _, _ in asyncio.run(gather())]


def epochs(members):
    return [member.status()["election"]["epoch"] for member in members]


class Crowd:
    """The first member is the master. One request in four goes to another."""

    def __init__(self, members):
        self.members, self.master = members, members[0]
        self.serial = itertools.count(1)
        self.statuses, self.faults = defaultdict(Counter), Counter()
        self.created, self.deleted, self.notes = set(), set(), {}
        self.added, self.removed = set(), set()
        self.deletable, self.removable = [], []
        self.master.web.post("/api/partition-create", {"pkey": SHARED_PKEY}).json()
        self.master.must("user", "set", "crowd", "--role", "reader")
        self.master.web.post("/api/cloud-network", {"id": "net", "pkey": "0x11"}).json()
        self.engine = self.master.web.get("/api/routing").json()["chain"]
        self.routes = [f"/api/{name}" for name, row in command_table().items()
                       if not row["socket_only"]]
        self.routes += ["/metrics", "/healthz", "/ufmRest/resources/pkeys"]

    def arguments(self, name):
        """Those that a command cannot do without. None of them moves the master."""
        serial = next(self.serial)
        guid = f"0x00ff{serial:012x}"
        if name == "partition-delete":
            return {"pkey": self.deletable.pop() if self.deletable else UNUSED_PKEY,
                    "missing_ok": True}
        if name == "partition-remove":
            return {"pkey": SHARED_PKEY, "missing_ok": True,
                    "members": [self.removable.pop() if self.removable else NOBODY]}
        return {
            "annotate": {"text": f"note {serial}"},
            "cloud-network": {"id": "net", "pkey": "0x11"},
            "cloud-network-delete": {"id": "another"},
            "cloud-port": {"id": f"p{serial % 8}", "network": "net", "guid": guid},
            "cloud-port-delete": {"id": f"p{serial % 8}"},
            "diagnose": {"of": "h[1-2]"},
            "drain": {"target": "spine1[1]"},
            "forget": {"old": NOBODY},
            "handover": {"to": self.master.name},
            "history": {"port": "leaf0[1]"},
            "holders": {"pkey": "0x7fff"},
            "job-end": {"name": f"j{serial % 8}"},
            "job-reconcile": {"none": True, "prefix": "j", "grace": 5},
            "job-show": {"name": "j1"},
            "job-start": {"name": f"j{serial % 8}", "hosts": ["h1", "h5"], "partition": True},
            "maintenance": {"on": False},
            "node": {"node": "leaf1"},
            "partition-add": {"pkey": SHARED_PKEY, "members": [guid]},
            "partition-create": {"name": f"job{serial}"},
            "partition-qos": {"pkey": SHARED_PKEY, "sl": 0},
            "partition-show": {"pkey": SHARED_PKEY},
            "path": {"from": "h1", "to": "h5"},
            "policy-rollback": {"dry_run": True},
            "port": {"action": "enable", "target": "leaf0[1]"},
            "replace": {"old": NOBODY, "new": "h1"},
            "retire": {"name": "nobody"},
            "routing-engine": {"chain": self.engine},
            "routing-hold": {"on": False},
            "token-create": {"user": "crowd", "name": f"t{serial % 8}"},
            "token-revoke": {"user": "crowd", "name": f"t{serial % 8}"},
            "user-delete": {"name": f"u{serial % 8}"},
            "user-set": {"name": f"u{serial % 8}", "role": "reader"},
            "undrain": {"target": "spine1[1]"},
            "why": {"from": "h1", "to": "h5"},
        }.get(name, {})

    def remember(self, name, arguments, text):
        """Half of what is made may be taken away again."""
        if name == "partition-create":
            self.created.add(arguments["name"])
            if random.getrandbits(1):
                self.deletable.append(arguments["name"])
        elif name == "partition-add":
            self.added.add(arguments["members"][0])
            if random.getrandbits(1):
                self.removable.append(arguments["members"][0])
        elif name == "partition-delete":
            self.deleted.add(arguments["pkey"])
        elif name == "partition-remove":
            self.removed.add(arguments["members"][0])
        elif name == "annotate":
            self.notes[json.loads(text)["number"]] = arguments["text"]

    async def visit(self, route):
        member = random.choice(self.members[1:]) if random.random() < 0.25 else self.master
        name = route.removeprefix("/api/")
        arguments = self.arguments(name)
        if name == "partition-delete":
            self.created.discard(arguments["pkey"])
        elif name == "partition-remove":
            self.added.discard(arguments["members"][0])
        try:
            status, head, text = await ask(member.web.address, "GET" if name == route else "POST",
                                           route, arguments)
        except (OSError, IndexError) as error:
            self.faults[f"{route}: no answer: {error}"] += 1
            return
        self.statuses[route][status] += 1
        if status == 200:
            self.remember(name, arguments, text)
        elif status == 503 and b"\r\nretry-after:" in head:
            await asyncio.sleep(1)
        elif status not in REFUSALS.get(name, ()):
            self.faults[f"{route}: {status} {text[:200].decode()}"] += 1

    def run(self, clients, seconds):
        """Each client keeps to one route, so that slow routes cannot gather all the clients."""
        deadline = time.monotonic() + seconds

        async def client(route):
            await self.visit(route)
            while time.monotonic() < deadline:
                await self.visit(route)

        async def gather():
            await asyncio.gather(*map(client, itertools.islice(itertools.cycle(self.routes),
                                                               clients)))
        asyncio.run(gather())

    def lost_changes(self, member):
        """What was acknowledged, and is not so on that member."""
        web = member.web
        names = {each["name"] for each in web.get("/api/partition-list").json()["partitions"]}
        guids = {each["guid"] for each in
                 web.get(f"/api/partition-show?pkey={SHARED_PKEY}").json()["members"]}
        history = web.get("/api/events").json()["events"]
        texts = {event["number"]: event["text"] for event in history}
        return [*(self.created - names), *(self.deleted & names), *(self.added - guids),
                *(self.removed & guids),
                *(note for number, note in self.notes.items()
                  if number >= history[0]["number"] and not texts.get(number, "").endswith(note))]
