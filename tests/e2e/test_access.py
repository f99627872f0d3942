"""Roles, passwords and tokens, on the control socket and over HTTP."""
import grp
import json
import os
import pwd
import socket
import time
import unittest
from concurrent.futures import ThreadPoolExecutor

from crowd import all_at_once, command_table
from lab import run, wait_for
from test_schedulers import H2, H3, PKEYS, REMOVE, held
from web import ADMIN, READER, WebTest, add_user

# The roles of the rows that each role may run.
ALLOWED = {"reader": {"reader"}, "scheduler": {"reader", "scheduler"},
           "tenant": {"reader", "tenant"},
           "operator": {"reader", "scheduler", "tenant", "operator"},
           "administrator": {"reader", "scheduler", "tenant", "operator", "administrator"}}
# Logins that every Debian has.
LOGINS = dict(zip(ALLOWED, ["daemon", "bin", "sys", "games", "man"]))
FORBIDDEN = 5
# Of "secret", by `openssl passwd -6`.
HASH = run("openssl", "passwd", "-6", "secret", check=True).stdout.strip()
as_root = unittest.skipUnless(os.getuid() == 0, "only root can call as other users")


def set_password(member, name, password, *options):
    done = run(member.build / "smctl", "--socket", member.socket, "user", "set", name, "--json",
               "--read-password", *options, input=password + "\r\n", check=True)
    return json.loads(done.stdout)["changed"]


def outcome_on_socket(member, login, command, arguments, groups=()):
    """Reply.outcome of control.proto. The kernel notes who connects, and root's group may."""
    fields = [command.encode(), json.dumps(arguments).encode()]
    request = b"".join(bytes([number << 3 | 2, len(field)]) + field
                       for number, field in enumerate(fields, 1))
    member.socket.parent.parent.chmod(0o750)
    with socket.socket(socket.AF_UNIX) as connection:
        own_groups = os.getgroups()
        os.setgroups(groups)
        os.seteuid(pwd.getpwnam(login).pw_uid)
        try:
            connection.connect(str(member.socket))
        finally:
            os.seteuid(0)
            os.setgroups(own_groups)
        connection.sendall(len(request).to_bytes(4, "big") + request)
        reply = connection.makefile("rb").read()[4:]
    return reply[1] if reply[0] == 8 else 0


def role_of(member, user=None, **headers):
    """None for a credential that is not good. With this Host nobody reads without one."""
    reply = member.web.get("/api/whoami", user=user, Host="sm.invalid", **headers)
    return None if reply.status == 401 else reply.json()["role"]


class Roles(WebTest):
    def try_every_command(self, is_refused):
        """A change is refused for the unknown argument, but only once its role has been checked."""
        members = self.serve(self.open_lab(), "h0", "h7")
        for role, login in LOGINS.items():
            limits = ["--keys", "0x10-0x1f", "--hosts", "h2"] if role == "tenant" else []
            user = add_user(members[0], login, role, *limits)
            for member in members:
                for name, row in command_table().items():
                    with self.subTest(role=role, command=name, member=member.name):
                        self.assertEqual(is_refused(member, user, name),
                                         row["role"] not in ALLOWED[role])
            self.assertEqual(
                set(members[1].web.get("/api/whoami", user=user).json()["commands"]),
                {name for name, row in command_table().items()
                 if row["role"] in ALLOWED[role] and not row["socket_only"]})

    def test_every_command_under_every_role_over_http(self):
        def is_refused(member, user, name):
            status = member.web.post(f"/api/{name}", {"typo": 1}, user).status
            self.assertNotEqual(status, 401)
            return status == 403
        self.try_every_command(is_refused)

    @as_root
    def test_every_command_under_every_role_on_the_socket(self):
        self.try_every_command(lambda member, user, name: outcome_on_socket(
            member, user[0], name, {"typo": 1}) == FORBIDDEN)

    def test_no_row_gives_a_lesser_role_more_than_its_job(self):
        table = command_table()
        changes = {role: {name.split("-")[0] for name, row in table.items()
                          if row["changes"] and row["role"] == role} for role in ALLOWED}
        self.assertEqual(changes["reader"], {"sign"})
        self.assertEqual(changes["scheduler"], {"job"})
        self.assertLessEqual(changes["tenant"], {"partition", "cloud"})
        self.assertEqual(table["drain"]["role"], "operator")
        for name, row in table.items():
            if name.startswith(("user-", "token-")) or name in ("backup", "export-opensm",
                                                                "reload", "policy-apply"):
                self.assertEqual(row["role"], "administrator", name)

    @as_root
    def test_a_login_has_its_own_role_or_its_groups_or_the_sockets(self):
        master, standby = self.serve(self.open_lab(), "h0", "h7", flags=["--socket-role=reader"])
        staff = [grp.getgrnam("staff").gr_gid]

        def annotate(login, groups=()):
            return outcome_on_socket(standby, login, "annotate", {"text": "hello"}, groups)
        master.must("user", "set", "%staff", "--role", "operator")
        master.must("user", "set", "bin", "--role", "reader")
        self.assertEqual([annotate("games"), annotate("games", staff), annotate("bin", staff)],
                         [FORBIDDEN, 0, FORBIDDEN])
        run(standby.build / "smctl", "--socket", standby.socket, "annotate", "by sudo",
            env={**os.environ, "SUDO_USER": "alice"}, check=True)
        events = master.must("events")
        self.assertIn("games on h7: hello", events)
        self.assertIn("alice on h7: by sudo", events)

    @as_root
    def test_the_sockets_group_may_do_everything_by_default(self):
        master = self.open_lab().start("h0").wait()
        self.assertEqual(outcome_on_socket(master, "games", "backup", {}), 0)

    def test_a_tenant_keeps_to_its_keys_and_hosts_through_a_standby(self):
        lab = self.open_lab()
        master, standby = self.serve(lab, "h0", "h7")
        red = add_user(master, "red", "tenant", "--keys", "0x100-0x101", "--hosts", "h[1-2]",
                       "--hosts", "0x0200000000000000-0x02000000000000ff")
        blue = add_user(master, "blue", "tenant", "--keys", "0x20,0x22", "--hosts", "h3")
        web = standby.web

        def create(user, name, *members):
            return web.post("/api/partition-create", {"name": name, "members": members}, user)
        self.assertEqual(create(ADMIN, "others").json()["pkey"], "0x0102")
        self.assertEqual(create(blue, "b", "h3").json()["pkey"], "0x0020")
        self.assertEqual(create(red, "r", "h2", "0x0200000000000007").json()["pkey"], "0x0100")
        before = web.get("/api/partition-list?members=true").text
        for path, body in [
                ("/api/partition-remove", {"pkey": "b", "members": ["h3"]}),
                ("/api/partition-delete", {"pkey": "0x20"}),
                ("/api/partition-create", {"name": "b", "members": ["h2"]}),
                ("/api/partition-create", {"pkey": "0x102"}),
                ("/api/partition-create", {"name": "job-7"}),
                ("/api/partition-add", {"pkey": "0x7fff", "members": ["h2"]}),
                ("/api/partition-add", {"pkey": "r", "members": ["h2", "h3"]}),
                ("/api/partition-add", {"pkey": "r", "members": ["ALL"]}),
                ("/api/partition-add", {"pkey": "r", "members": ["SELF"]}),
                ("/api/partition-add", {"pkey": "r", "members": ["0x0200000000000100"]}),
                (PKEYS, {"pkey": "0x20", "guids": [H2]}),
                (REMOVE, {"pkey": "0x20", "guids": [H3]})]:
            self.assertEqual(web.post(path, body, red).status, 403, (path, body))
        self.assertEqual(web.ask("DELETE", PKEYS + "/0x8020", user=red).status, 403)
        self.assertEqual(web.get("/api/partition-list?members=true").text, before)
        self.assertEqual((held(lab, "h2"), held(lab, "h3")), ({"0x8100"}, {"0x8020"}))
        self.assertEqual(create(red, "r2").json()["pkey"], "0x0101")
        self.assertIn("no P_Key is free", create(red, "r3").text)
        web.post("/api/partition-delete", {"pkey": "r"}, red).json()
        self.assertEqual(held(lab, "h2"), set())

    def test_a_user_that_makes_no_sense_is_refused(self):
        master = self.open_lab().start("h0").wait()
        add_user(master, "red", "tenant", "--keys", "0x10 - 0x1f", "--hosts", "ALL")
        for words, cause in [
                ("x", "needs a role"), ("a/b --role reader", "a name is"),
                ("x --role tenant --keys 0x30", "needs keys and hosts"),
                ("x --role tenant --keys 1,0x1f-0x2f --hosts h1", "belong to the tenant red"),
                ("x --role tenant --keys 0x7000-0x7fff --hosts h1", "0x1 to 0x7ffe"),
                ("x --role tenant --keys 0x30- --hosts h1", "0x1 to 0x7ffe"),
                ("x --role tenant --keys 0x30 --hosts nowhere", "nowhere"),
                ("x --role operator --keys 0x30", "only a tenant"),
                ("x --role reader --password-hash secret", "not a whole")]:
            self.assertIn(cause, master.smctl("user", "set", *words.split()).stderr)
        self.assertEqual([user["name"] for user in master.json("user", "list")["users"]], ["red"])


class Credentials(WebTest):
    def test_passwords_and_tokens_are_the_clusters_and_outlive_it(self):
        lab = self.open_lab()
        master, standby = self.serve(lab, "h0", "h7")
        self.assertTrue(set_password(standby, "ann", "first one", "--role", "operator"))
        self.assertFalse(set_password(master, "ann", "first one"))
        _, token = add_user(master, "bot", "scheduler", "--password-hash", HASH)
        self.assertIsNone(master.json("token", "create", "bot", "test")["token"])
        for member in master, standby:
            self.assertEqual([role_of(member, user) for user in [
                ("ann", "first"), ("ann", "first one"), ("bot", "secret"), ("bot", HASH),
                ("bot", token), ("ann", token)]],
                [None, "operator", "scheduler", None, "scheduler", None])
            for scheme in "Bearer", "Basic":
                self.assertEqual(role_of(member, Authorization=f"{scheme} {token}"), "scheduler")
        set_password(master, "ann", "second one")
        self.assertIsNone(role_of(standby, ("ann", "first one")))
        _, revoked = add_user(master, "old", "reader")
        master.must("token", "revoke", "old", "test")
        self.assertIsNone(role_of(standby, ("old", revoked)))
        master.kill()
        standby.wait().stop()
        stored = b"".join(path.read_bytes() for path in lab.folder.glob("h7/*") if path.is_file())
        self.assertIn(HASH.encode(), stored)
        for secret in "first one", "second one", token:
            self.assertNotIn(secret.encode(), stored)
        again = self.serve(lab, "h7")[0]
        self.assertEqual([role_of(again, user) for user in [
            ("ann", "second one"), ("bot", token), ("old", revoked)]],
            ["operator", "scheduler", None])
        again.must("user", "delete", "bot")
        again.must("user", "set", "bot", "--role", "administrator")
        self.assertIsNone(role_of(again, ("bot", token)))

    def test_the_files_keep_their_meaning_and_take_hashes(self):
        lab = self.open_lab()
        master, standby = self.serve(lab, "h0", "h7")
        self.assertEqual([role_of(standby, ADMIN), role_of(standby, READER)],
                         ["administrator", "reader"])
        (lab.folder / "readers").write_text(f"viewer:{HASH}\n")
        master.must("reload")
        wait_for("the new password", lambda: role_of(standby, READER) is None)
        self.assertEqual(role_of(standby, ("viewer", "secret")), "reader")

    def test_a_session_holds_on_every_member_until_it_is_ended(self):
        master, second, third = self.serve(self.open_lab(), "h0", "h5", "h7")
        set_password(master, "ann", "first", "--role", "operator")

        def sign_in(user):
            token = third.web.post("/api/sign-in", user=user).json()["token"]
            return {"Authorization": f"Bearer {token}"}
        viewer, ann, other = sign_in(READER), sign_in(("ann", "first")), sign_in(("ann", "first"))
        self.assertEqual(third.web.post("/api/sign-in", user=None).status, 401)
        self.assertEqual(third.web.post("/api/sign-in", user=None, **ann).status, 400)
        master.kill()
        second.wait(standbys=1)
        self.assertEqual([role_of(second, **viewer), role_of(second, **ann)],
                         ["reader", "operator"])
        self.assertTrue(third.web.post("/api/sign-out", user=None, **ann).json()["changed"])
        self.assertEqual([role_of(second, **ann), role_of(second, **other)], [None, "operator"])
        set_password(second, "ann", "second")
        self.assertIsNone(role_of(third, **other))

    def test_wrong_passwords_wait_and_lock_nobody_out(self):
        master = self.serve(self.open_lab(), "h0")[0]
        bot = add_user(master, "admin", "scheduler", "--password-hash", HASH)
        began = time.monotonic()
        self.assertEqual([role_of(master, ("admin", f"guess {n}")) for n in range(7)], [None] * 7)
        self.assertGreater(time.monotonic() - began, 1.9)
        self.assertEqual(set(all_at_once(master.web.address, [("POST", "/api/user-list")] * 100)),
                         {200})
        with ThreadPoolExecutor(80) as pool:
            guesses = [pool.submit(master.web.get, "/api/whoami", user=("admin", f"more {n}"))
                       for n in range(80)]
            wait_for("a full line", lambda: any(guess.done() and guess.result().status == 429
                                                for guess in guesses))
            self.assertEqual([role_of(master, bot), role_of(master, READER)],
                             ["scheduler", "reader"])
            self.assertFalse(all(guess.done() for guess in guesses))
            self.assertEqual(master.stop(), 0)
