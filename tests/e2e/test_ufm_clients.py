"""What infra-controller and networking-mlnx ask of UFM, and the fields that bear on access."""
from lab import wait_for
from test_schedulers import H2, H3, PKEYS, REMOVE, held
from web import ADMIN, WebTest, add_user


class UfmClient:
    """It sends its token as UFM's clients do."""

    def __init__(self, member, token):
        self.web, self.token = member.web, token

    def ask(self, method, path, body=None):
        return self.web.ask(method, f"/ufmRestV3/{path}", body,
                            Authorization=f"Basic {self.token}")

    def change(self, method, path, body):
        reply = self.ask(method, f"cloudx/{path}", body)
        assert reply.status == 202, reply
        assert self.ask("GET", reply.text.strip('"')).json()["Status"] == "Completed"


def neutron_port(uuid, guid, option="client-id", **more):
    octets = ":".join(guid[at:at + 2] for at in range(0, 16, 2))
    return {"id": uuid, "network_id": "net-1", "admin_state_up": True, "extra_dhcp_opts": [
        {"opt_name": "bootfile-name", "opt_value": "pxelinux.0"},
        {"opt_name": option, "opt_value": f"ff:00:00:00:00:00:02:00:00:02:c9:00:{octets}"}], **more}


NETWORK = {"id": "net-1", "name": "private", "provider:network_type": "vlan",
           "provider:segmentation_id": 33}


class Fields(WebTest):
    def test_a_limited_member_is_limited_however_it_is_asked_for(self):
        lab = self.open_lab()
        web = self.serve(lab, "h0")[0].web
        for method, path, fields, h2, h3 in [
                ("POST", PKEYS, {"memberships": ["limited", "full"]}, "0x0012", "0x8012"),
                ("PUT", PKEYS, {"memberships": ["full", "Limited"]}, "0x8012", "0x0012"),
                ("POST", PKEYS, {"default_membership": "limited"}, "0x0012", "0x0012"),
                ("POST", PKEYS + "/add", {"memberships": ["limited", "full"]}, "0x0012", "0x8012")]:
            web.ask(method, path, {"pkey": "0x12", "guids": [H2, H3], **fields}, ADMIN).json()
            self.assertEqual((held(lab, "h2"), held(lab, "h3")), ({h2}, {h3}), fields)

    def test_what_would_be_passed_over_is_refused(self):
        web = self.serve(self.open_lab(), "h0")[0].web
        body = {"pkey": "0x12", "guids": [H2, H3]}
        web.post(PKEYS, {**body, "membership": "limited"}).json()
        before = web.get("/api/partition-list?members=true").text
        for method, path, fields in [
                ("POST", PKEYS, {"memberships": ["limited"]}),
                ("POST", PKEYS, {"memberships": "limited"}),
                ("POST", PKEYS, {"memberships": ["limited", None]}),
                ("POST", PKEYS, {"memberships": ["limited", "full"], "guids": [H2, H2]}),
                ("POST", PKEYS, {"memberships": ["limited"] * 2, "membership": "full"}),
                ("POST", PKEYS, {"Membership": "limited"}),
                ("POST", PKEYS, {"sharp_enabled": True}),
                ("POST", PKEYS + "?membership=limited", {}),
                ("POST", PKEYS + "/add", {"guids": None, "default_membership": "limited"}),
                ("POST", REMOVE, {"hosts_names": "h4"}),
                ("PUT", PKEYS + "/qos_conf", {}),
                ("DELETE", PKEYS + "/0x12", {})]:
            self.assertEqual(web.ask(method, path, {**body, **fields}, ADMIN).status, 400,
                             (path, fields))
        self.assertEqual(web.post("/api/partition-add?membership=limited", {
            "pkey": "0x12", "members": ["h2"], "membership": "full"}).status, 400)
        self.assertEqual(web.get("/api/partition-list?members=true").text, before)


class Clients(WebTest):
    def test_infra_controller(self):
        lab = self.open_lab()
        (lab.folder / "partitions").write_text("Default=0x7fff,ipoib: ALL=limited, SELF=full;\n")
        master, standby = self.serve(lab, "h0", "h7",
                                     flags=["--partitions=partitions", "--sa-key=0x5ec2e7"])
        _, token = add_user(master, "nico", "tenant", "--keys", "1-0xff", "--hosts", "ALL")
        client = UfmClient(standby, token)
        self.assertEqual(client.ask("GET", "app/smconf").json(), {
            "subnet_prefix": "0xfe80000000000000", "m_key": "0x0000000000000000",
            "sm_key": "0x0000000000000001", "sa_key": "0xffffffffffffffff",
            "m_key_per_port": False})
        ports = client.ask("GET", "resources/ports?sys_type=Computer").json()
        self.assertEqual(len(ports), len(master.json("nodes", "--type", "adapter")["nodes"]))
        node = master.json("nodes", "h2")["nodes"][0]
        self.assertIn({"guid": H2, "name": H2 + "_1", "systemID": node["guid"][2:],
                       "lid": node["addresses"][0]["lid"], "dname": "h2", "system_name": "h2",
                       "physical_state": "Link Up", "logical_state": "active"}, ports)
        self.assertEqual(client.ask("GET", "resources/pkeys/0x7fff?guids_data=true&qos_conf=true")
                         .json()["membership"], "limited")
        self.assertEqual([client.ask("GET", "resources/pkeys/0x1a").json(),
                          standby.web.get(PKEYS + "/0x1a?qos_conf=true").json()], [{}, {}])
        client.ask("POST", "resources/pkeys", {"pkey": "0x1a", "ip_over_ib": True, "index0": True,
                                               "membership": "full", "guids": [H2]}).json()
        qos = {"mtu_limit": 4, "service_level": 3, "rate_limit": 2.5}
        self.assertEqual([client.ask("PUT", "resources/pkeys/qos_conf", {"pkey": "0x1a", **qos})
                          .json()["changed"] for _ in range(2)], [True, False])
        self.assertEqual(client.ask("GET", "resources/pkeys?qos_conf=true").json()["0x1a"],
                         {"partition": "pkey_001a", "ip_over_ib": True, "qos_conf": qos})
        self.assertEqual(held(lab, "h2"), {"0x801a"})
        wait_for("the broadcast group to follow", lambda: [
            (group["mtu"], group["sl"]) for group in master.json("groups")["groups"]
            if ":801a:" in group["mgid"]] == [(4096, 3)])

    def test_networking_mlnx_through_a_failover(self):
        lab = self.open_lab()
        master, standby = self.serve(lab, "h0", "h7")
        _, token = add_user(master, "neutron", "tenant", "--keys", "32-63", "--hosts", "h[2-3]")
        _, other = add_user(master, "other", "tenant", "--keys", "64", "--hosts", "ALL")
        client = UfmClient(standby, token)
        for _ in range(2):
            client.change("POST", "Network", NETWORK)
            client.change("POST", "Port", {"id": "port-1", "network_id": "net-1"})
        client.change("PUT", "Port/port-1", neutron_port("port-1", H2))
        self.assertEqual(client.ask("GET", "resources/pkeys/0x21?guids_data=true").json()["guids"],
                         [{"guid": H2, "membership": "full", "index0": True}])
        for path, body, status in [
                ("Network", {**NETWORK, "id": "net-2", "provider:segmentation_id": 64}, 403),
                ("Network", {**NETWORK, "id": "net-2", "provider:network_type": "vxlan"}, 400),
                ("Network", {**NETWORK, "provider:segmentation_id": 34}, 400),
                ("Port", neutron_port("port-2", "0000000000100009"), 403),
                ("Port", neutron_port("port-2", "00000000001000zz"), 400),
                ("Port", neutron_port("port-2", H3, network_id="unknown"), 400)]:
            self.assertEqual(client.ask("POST", f"cloudx/{path}", body).status, status, body)
        for path in "Port/port-1", "Network/net-1":
            self.assertEqual(UfmClient(master, other).ask("DELETE", f"cloudx/{path}").status, 403)
        master.kill()
        standby.wait()
        self.assertEqual(held(lab, "h2"), {"0x8021"})
        client.change("PUT", "Port/port-1", neutron_port("port-1", H3, option="61"))
        self.assertEqual((held(lab, "h2"), held(lab, "h3")), (set(), {"0x8021"}))
        client.change("POST", "Port", neutron_port("port-2", H3))
        client.change("DELETE", "Port/port-1", {"id": "port-1"})
        self.assertEqual(held(lab, "h3"), {"0x8021"})
        client.change("PUT", "Port/port-2", neutron_port("port-2", H3, admin_state_up=False))
        self.assertEqual(held(lab, "h3"), set())
        for _ in range(2):
            client.change("DELETE", "Network/net-1", NETWORK)
        self.assertEqual(client.ask("GET", "resources/pkeys/0x21").json(), {})
