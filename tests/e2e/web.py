"""A cluster that serves HTTP, and a client for it."""
import base64
import http.client
import json
from collections import namedtuple

from lab import LabTest

ADMIN, READER = ("admin", "pass: word"), ("viewer", "look")
# No double quote, which ibsim cannot load; the unit tests have those.
HOSTILE = "<img src=x onerror=alert(1)>\\ \x1b[2J',=%s&lt;"


class Reply(namedtuple("Reply", "status headers text")):
    def json(self):
        assert self.status == 200, self
        return json.loads(self.text)


def basic(user):
    return "Basic " + base64.b64encode(":".join(user).encode()).decode()


class Client:
    def __init__(self, address, tls=None):
        self.address, self.tls = address, tls
        self.url = f"http://{address}"

    def ask(self, method, path, body=None, user=None, **headers):
        connection = (http.client.HTTPSConnection(self.address, timeout=120, context=self.tls)
                      if self.tls else http.client.HTTPConnection(self.address, timeout=120))
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if user:
            headers["Authorization"] = basic(user)
        try:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body,
                               headers)
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def get(self, path, **options):
        return self.ask("GET", path, **options)

    def post(self, path, body=None, user=ADMIN, **options):
        return self.ask("POST", path, body, user, **options)


def add_user(member, name, role, *options):
    """Returns the user's name and a token."""
    member.must("user", "set", name, "--role", role, *options)
    return name, member.must("token", "create", name, "test").strip()


def with_description(net, node, description):
    """The net, with that node describing itself as any host could."""
    header = next(line for line in net.splitlines() if line.endswith(f' "{node}"'))
    return net.replace(header + "\n", f'{header} # "{description}"\n')


def set_counter(lab, port, name, value):
    node, _, number = port.partition("[")
    attribute = "PortCountersExtended" if name.endswith("Data") else "PortCounters"
    lab.console(f'PerformanceSet "{node}"[{number} {attribute}.{name}={value}')


def serve(lab, *nodes, flags=()):
    """Members as Lab.cluster gives them, each with an HTTP client in `web`."""
    (lab.folder / "users").write_bytes(b"\xef\xbb\xbf# who\r\n admin : pass: word \r\n")
    (lab.folder / "readers").write_text("viewer:look")
    members = []
    for rank, node in enumerate(nodes):
        address = lab.address(f"http-{node}")
        members.append(lab.start(node, "--http", address, "--http-users", "users", "--http-readers",
                                 "readers", *flags, priority=10 - rank, peers=nodes))
        members[-1].web = Client(address)
    members[0].wait(standbys=len(nodes) - 1)
    return members


class WebTest(LabTest):
    def serve(self, lab, *nodes, flags=()):
        return serve(lab, *nodes, flags=["--counter-interval-ms", 200, *flags])
