"""Slurm's controller and the members are upgraded at different times, while jobs run."""
from lab import LabTest
from release import CURRENT, RELEASE, RELEASE_SOURCE
from test_schedulers import HOOK, Hooks, held, running
from web import ADMIN, Client

RELEASED_HOOK = RELEASE_SOURCE / "deploy/slurm/smd-job-partition"


class SlurmHooks(LabTest):
    def test_either_hook_ends_what_the_other_began_under_either_master(self):
        lab = self.open_lab()
        (lab.folder / "users").write_text(":".join(ADMIN))
        members = []
        for node, build, priority in ("h0", RELEASE, 10), ("h7", CURRENT, 5):
            web = Client(lab.address(f"http-{node}"))
            members.append(lab.start(node, "--http", web.address, "--http-users", "users",
                                     build=build, priority=priority, peers=("h0", "h7")))
            members[-1].web = web
        old, new = members
        old.wait(standbys=1)
        hooks = Hooks(lab, [new, old], ADMIN).without_slurm()

        def begin(script):
            done = hooks.run("prolog", script=script)
            self.assertEqual((done.returncode, len(held(lab, "h2"))), (0, 1), done)
            self.assertIn("AdminComment=pkey=0x", done.stdout)

        def end(script):
            done = hooks.run("epilog", script=script)
            self.assertEqual((done.returncode, held(lab, "h2")), (0, set()), done)
        for first, second in (HOOK, RELEASED_HOOK), (RELEASED_HOOK, HOOK):
            begin(first)
            end(second)
        begin(HOOK)
        old.stop()
        new.wait()
        end(HOOK)
        for first, second in (RELEASED_HOOK, RELEASED_HOOK), (RELEASED_HOOK, HOOK), (HOOK, HOOK):
            begin(first)
            end(second)
        self.assertEqual(running(new), {})
