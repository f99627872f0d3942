"""boot.py BUILD PACKAGES SCRIPT [ARGUMENT...]

Packs a root file system, boots it under QEMU, and runs one script of guest/ in it. Exits with 0 if
the script did.

The guest's clock counts instructions, one to a nanosecond, and skips ahead whenever the guest is
idle. So timers hold however loaded this machine is, and waiting costs nothing. That is also why
everything is in the guest's memory: it must never wait for this machine.
"""
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
DEPLOY = HERE.parents[1] / "deploy"
BUILD, PACKAGES = (Path(word).resolve() for word in sys.argv[1:3])
(KERNEL,) = PACKAGES.glob("boot/vmlinuz-*")
RELEASE = KERNEL.name.removeprefix("vmlinuz-")
ENVIRONMENT = {
    "PATH": ":".join(f"{root}/{folder}" for root in (PACKAGES, "")
                     for folder in ("bin", "sbin", "usr/bin", "usr/sbin")),
    "LD_LIBRARY_PATH": f"{PACKAGES}/usr/lib/x86_64-linux-gnu"}
PROGRAMS = ("busybox", "python3", "ip", "ping", "udevadm", "dnsmasq", "opensm", "osmtest",
            "ibnetdiscover", "ibstat", "saquery", "sminfo", "smpquery")
MODULES = ("ib_umad", "ib_ipoib", "rdma_ucm", "veth")
UNUSED_PYTHON = ("test", "config-*", "lib2to3", "idlelib", "pydoc_data", "ensurepip", "distutils")
# A warning from the kernel ends the run, and prints the kernel's log.
KERNEL_FLAGS = ("console=ttyS0 loglevel=2 panic=-1 oops=panic panic_on_warn=1 panic_print=32 "
                "mitigations=off cryptomgr.notests")
LIMIT_SECONDS = 3600
PASSED = 33  # what isa-debug-exit makes of the value that `init` writes


def output(*command, **options):
    return subprocess.run(command, env=ENVIRONMENT, check=True, stdout=subprocess.PIPE, text=True,
                          **options).stdout


def copy(source, folder):
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy2(source, folder)


def add_programs(root):
    programs = [shutil.which(name, path=ENVIRONMENT["PATH"]) or sys.exit(f"{name} is missing")
                for name in PROGRAMS] + [BUILD / "smd", BUILD / "smctl", BUILD / "kernel/fabric"]
    for program in programs:
        copy(program, root / "bin")
    python = Path(sysconfig.get_path("stdlib"))
    shutil.copytree(python, root / python.relative_to("/"), ignore_dangling_symlinks=True,
                    ignore=shutil.ignore_patterns(*UNUSED_PYTHON))
    needs = output("ldd", *programs[1:], *python.glob("lib-dynload/_ctypes.*"))
    for library in set(re.findall(r"=> (/\S+)", needs)):
        copy(library, root / "lib")
    copy("/lib64/ld-linux-x86-64.so.2", root / "lib64")
    # glibc loads this when a thread is cancelled.
    copy("/lib/x86_64-linux-gnu/libgcc_s.so.1", root / "lib")


def add_modules(root):
    plan = output("modprobe", "--dirname", PACKAGES, "--set-version", RELEASE, "--all",
                  "--show-depends", *MODULES, executable="kmod")
    paths = [*dict.fromkeys(re.findall(r"insmod (\S+)", plan)), BUILD / "kernel/module/soft_hca.ko"]
    for rank, path in enumerate(paths):
        copy(path, root / f"modules/{rank:02}")


def pack(root, image):
    add_programs(root)
    add_modules(root)
    shutil.copytree(HERE / "guest", root / "tests")
    copy(HERE.parent / "e2e/run.py", root / "tests")
    copy(HERE / "init", root)
    copy(DEPLOY / "systemd/90-smd.rules", root / "etc/udev/rules.d")
    (root / "command").write_text(shlex.join(["python3", "-u", *sys.argv[3:]]))
    root.chmod(0o755)
    names = "\n".join([".", *(str(path.relative_to(root)) for path in sorted(root.rglob("*")))])
    with open(image, "wb") as archive:
        subprocess.run(["busybox", "cpio", "-o", "-H", "newc", "-R", "0:0"], input=names.encode(),
                       stdout=archive, cwd=root, env=ENVIRONMENT, check=True)


def boot(image):
    firmware = [word for name in ("qemu", "seabios") for word in ("-L", f"usr/share/{name}")]
    return subprocess.run(
        ["qemu-system-x86_64", "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none",
         "-nic", "none", "-serial", "stdio", "-device", "isa-debug-exit", *firmware,
         "-accel", "tcg", "-icount", "shift=0,sleep=off", "-rtc", "clock=vm",
         "-cpu", "qemu64,+rdrand", "-m", "1G", "-kernel", KERNEL, "-initrd", image,
         "-append", KERNEL_FLAGS],
        cwd=PACKAGES, stdin=subprocess.DEVNULL, timeout=LIMIT_SECONDS,
        env={**ENVIRONMENT, "QEMU_MODULE_DIR": ENVIRONMENT["LD_LIBRARY_PATH"] + "/qemu"}).returncode


os.umask(0o022)
with tempfile.TemporaryDirectory(dir=BUILD / "kernel") as scratch:
    pack(Path(scratch, "root"), Path(scratch, "image"))
    sys.exit(boot(Path(scratch, "image")) != PASSED)
