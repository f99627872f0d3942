"""The page while members fail. Each has an address and a certificate, which Chromium checks."""
import signal

import nets
from browser import Browser
from lab import run, wait_for
from namespaces import HOSTS, STREAM, SpreadLab, SpreadTest, inside
from web import ADMIN

SITES = {host: f"https://{host}.test:9683" for host in HOSTS}


def certify(lab, name, *options):
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
        "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem", *options,
        cwd=lab.folder, check=True, umask=0o077)


class Moves(SpreadTest):
    def start(self, host):
        return self.lab.start_host(
            host, "--http=0.0.0.0:9683", f"--http-url={SITES[host]}", "--http-users=users",
            f"--http-certificate={host}.pem", f"--http-key={host}.key")

    def open_browser(self):
        store = self.lab.folder / ".pki/nssdb"
        store.mkdir(parents=True)
        for words in ["-N", "--empty-password"], ["-A", "-n", "ca", "-t", "C,,", "-i", "ca.pem"]:
            run("certutil", "-d", f"sql:{store}", *words, cwd=self.lab.folder, check=True)
        names = [f"MAP {host}.test {STREAM}.{number}" for host, number in HOSTS.items()]
        names += [f"MAP uncertified.test {STREAM}.1", "MAP * ~NOTFOUND"]
        browser = Browser(self.lab, "--host-resolver-rules=" + ", ".join(names),
                          prefix=inside("stream"))
        self.addCleanup(browser.close)
        return browser

    def test_the_page_doubts_and_moves(self):
        lab = self.lab = SpreadLab(nets.fat_tree())
        self.addCleanup(lab.close)
        (lab.folder / "users").write_text(":".join(ADMIN))
        certify(lab, "ca")
        for host in HOSTS:
            certify(lab, host, "-CA", "ca.pem", "-CAkey", "ca.key", "-addext",
                    f"subjectAltName=DNS:{host}.test", "-addext", "basicConstraints=CA:FALSE")
        first, second, third = map(self.start, HOSTS)
        first.wait(standbys=2)
        browser = self.open_browser()
        browser.open("https://uncertified.test:9683")
        browser.sees("body", "ERR_CERT_COMMON_NAME_INVALID")

        # Cancel closes the sign-in, and a mistyped password is asked for again.
        browser.open(SITES["h3"])
        browser.click("#login .cancel")
        browser.sees("#verdict", "Signed out")
        browser.click("[data-view=events]")
        wait_for("another refusal", lambda: browser.text("#view-failure"))
        self.assertFalse(browser.has("#login[open]"))
        browser.sign_in((ADMIN[0], "mistyped"))
        browser.sees("#login[open]", "password is wrong")
        browser.sign_in(ADMIN)
        browser.sees("#verdict", "Healthy")

        # A standby that is out of sync says how old its data is.
        self.firewall("h3", """table inet cut {
            chain in { type filter hook input priority 0;
                       tcp dport 7470 drop; tcp sport 7470 drop; }
        }""")
        browser.sees("#verdict", "Out of sync")
        self.assertRegex(browser.text("#doubt"), r"h3 is out of sync .* is \d+ s old")
        self.firewall("h3", "delete table inet cut")
        first.wait(standbys=2)

        # The master that served the page freezes, and the page doubts before it has moved.
        browser.open(SITES["h0"] + "/#view=events&text=master")
        browser.sees("#verdict", "Signed out")
        browser.sign_in(ADMIN)
        browser.sees("#verdict", "Healthy")
        browser.evaluate("""new MutationObserver(() => sessionStorage.doubt ||=
            `${verdict.textContent} ${source.textContent}`).observe(verdict, {childList: true})""")
        first.process.send_signal(signal.SIGSTOP)
        self.assertEqual(wait_for("doubt", lambda: browser.evaluate("return sessionStorage.doubt")),
                         "No answer seen from h0")

        # It loads itself from a live member, and a reload there keeps the view and the session.
        wait_for("the move", lambda: browser.evaluate("return origin") != SITES["h0"])
        browser.sees("#caller", "admin")
        self.assertEqual(browser.evaluate("return location.hash"), "#view=events&text=master")
        browser.send("/refresh")
        browser.sees("#caller", "admin")
        browser.sees("#content", "h3 is master")

        # A member that restarts still takes the pages of one that it can no longer hear.
        first.kill()
        self.assertEqual(third.stop(), 0)
        third = self.start("h7").wait("h3", standbys=1)
        self.assertEqual(third.row("h0")["url"], SITES["h0"])
        answer = run(*inside("h7"), "curl", "--silent", "--noproxy", "*", "--cacert", "ca.pem",
                     "--resolve", "h7.test:9683:127.0.0.1", "--header", "Origin: " + SITES["h0"],
                     SITES["h7"] + "/healthz", cwd=lab.folder)
        self.assertEqual(answer.stdout, "standby\n")
        second.kill()
        browser.sees("#members .master", "h7")
        self.assertEqual(browser.complaints(), [])
