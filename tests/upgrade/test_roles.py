"""A released master knows no roles, and must not become a way round them."""
from lab import LabTest
from release import CURRENT, RELEASE
from web import Client, add_user


class Roles(LabTest):
    def test_roles_hold_under_a_released_master_and_outlive_it(self):
        lab = self.open_lab()
        web = Client(lab.address("http"))
        new = lab.start("h7", "--http", web.address, build=CURRENT, priority=5, peers=("h0", "h7"))
        new.wait()
        tenant = add_user(new, "red", "tenant", "--keys", "0x10", "--hosts", "h2")
        operator = add_user(new, "ann", "operator")
        old = lab.start("h0", build=RELEASE, priority=10, peers=("h0", "h7")).wait(standbys=1)
        new.wait("h0", standbys=1)

        def statuses():
            return [web.post("/api/annotate", {"text": "hello"}, operator).status,
                    web.post("/api/annotate", {"text": "hello"}, tenant).status,
                    web.post("/api/partition-create", {"pkey": "0x11"}, tenant).status]
        self.assertEqual(statuses(), [200, 403, 503])
        old.stop()
        new.wait()
        self.assertEqual(statuses(), [200, 403, 403])
