"""Debian's slurmctld, and a slurmd for each node, on loopback."""
import os
import re
import socket
import unittest
from pathlib import Path

from lab import ROOT, run, unpack, wait_for

SLURM = ROOT / "build/slurm-wlm"


class Slurm:
    """`nodes` run a slurmd. `settings` are further lines of slurm.conf."""

    def __init__(self, lab, nodes=(), settings=""):
        own = socket.gethostbyname(socket.gethostname())
        if not own.startswith("127."):
            raise unittest.SkipTest("Slurm would listen, with no authentication, beyond loopback")
        self.lab, self.log_path = lab, lab.folder / "slurm.log"
        self.environment = unpack(SLURM, "slurmctld", "slurmd", "slurm-client",
                                  "slurm-wlm-basic-plugins")
        plugins = next(SLURM.glob("usr/lib/*/slurm-wlm"))
        self.environment["LD_LIBRARY_PATH"] += f":{plugins}"
        self.environment["SLURM_CONF"] = str(lab.folder / "slurm.conf")
        self.environment["PATH"] = f"{SLURM}/usr/bin:/usr/bin:/bin"
        ports = {name: lab.address(f"slurm-{name}").partition(":")[2]
                 for name in ["controller", "unused", *nodes]}
        (lab.folder / "slurm.conf").write_text(f"""
            ClusterName=test
            SlurmctldHost=localhost({own})
            CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
            SlurmctldPort={ports["controller"]}
            SlurmdPort={ports["unused"]}
            SlurmUser={os.getuid()}
            SlurmdUser={os.getuid()}
            AuthType=auth/none
            CredType=cred/none
            PluginDir={plugins}
            PlugStackConfig=/dev/null
            MailProg=/bin/true
            StateSaveLocation={lab.folder}
            SlurmctldPidFile={lab.folder}/slurmctld.pid
            SlurmdPidFile={lab.folder}/slurmd-%n.pid
            SlurmdSpoolDir={lab.folder}/spool-%n
            SlurmdParameters=config_overrides
            ProctrackType=proctrack/pgid
            SelectType=select/cons_tres
            SelectTypeParameters=CR_CPU
            SchedulerParameters=bf_interval=1,batch_sched_delay=0,sched_interval=1
            PartitionName=all Nodes=ALL Default=YES
            {settings}
            """ + "".join(f"NodeName={node} NodeHostname={node} NodeAddr={own} Port={ports[node]}"
                          " CPUs=64\n" for node in nodes))
        # Slurm's plug-ins go by the program's name: under another, no prolog is run.
        for program in "slurmctld", "slurmd", "slurmstepd":
            (lab.folder / program).symlink_to(SLURM / f"usr/sbin/{program}-wlm")
        self.daemons = [self.start("slurmctld")]
        self.wait("slurmctld", lambda: self.run("scontrol", "ping").returncode == 0)
        self.daemons += [self.start("slurmd", "-N", node, "-d", lab.folder / "slurmstepd")
                         for node in nodes]
        self.wait("the nodes", lambda: set(nodes) <= set(
            self.must("sinfo", "-hN", "-t", "idle", "-o", "%N").split()))
        listening = Path("/proc/net/tcp").read_text()
        assert not any(f" 00000000:{int(port):04X} " in listening for port in ports.values())

    def cancel_all(self):
        """A job's processes would outlive the daemons."""
        self.must("scancel", "--partition=all")
        self.wait("the jobs' end", lambda: not self.must("squeue", "-h"))

    def start(self, program, *flags):
        return self.lab.spawn([self.lab.folder / program, "-D", *flags], self.log_path,
                              env=self.environment)

    def log(self):
        return self.log_path.read_text(errors="replace")

    def wait(self, what, condition):
        def checked():
            assert all(daemon.poll() is None for daemon in self.daemons), "a daemon has ended"
            return condition()
        try:
            return wait_for(what, checked)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.log()}") from None

    def run(self, *command):
        return run(*command, env=self.environment, cwd=self.lab.folder)

    def must(self, *command):
        done = self.run(*command)
        assert done.returncode == 0, f"{done}\n{self.log()}"
        return done.stdout

    def field(self, job, name):
        """Of one job, one task of an array (7_1), or one part of a heterogeneous job (7+1)."""
        found = re.search(rf"^ *(?:.* )?{name}=(.*)", self.must("scontrol", "show", "job", job),
                          re.MULTILINE)
        return found[1].strip() if found else ""
