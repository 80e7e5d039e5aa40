"""Usage: python -m tests.service.sandbox FOLDER COMMAND...

Runs COMMAND under the restrictions of trader.service, with only FOLDER and a private /tmp to write in. The mounts and
the change of user need root and a mount namespace; without those, the rest still applies. The rules for devices need
systemd itself, and are left out.
"""

import ctypes
import errno
import os
import pwd
import socket
import subprocess
import sys
from pathlib import Path

from tests.service.unit_files import read_unit

UNIT = read_unit("trader.service")
LIBC = ctypes.CDLL(None, use_errno=True)
CLONE_NEWNS, CLONE_NEWUTS, CLONE_NEWIPC = 0x20000, 0x4000000, 0x8000000
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000
SYS_MOUNT_SETATTR, AT_FDCWD, AT_RECURSIVE, MOUNT_ATTR_RDONLY = 442, -100, 0x8000, 1
PR_CAPBSET_DROP, PR_SET_NO_NEW_PRIVS = 24, 38
SCMP_ACT_ALLOW, SCMP_ACT_ERRNO, SCMP_CMP_EQ, SCMP_CMP_GT = 0x7FFF0000, 0x50000, 4, 6


class Comparison(ctypes.Structure):
    _fields_ = [("index", ctypes.c_uint), ("operator", ctypes.c_int), ("a", ctypes.c_uint64), ("b", ctypes.c_uint64)]


def checked(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def allowed_calls():
    """SystemCallFilter=, with its groups as this systemd defines them."""
    listing = subprocess.run(["systemd-analyze", "syscall-filter"], capture_output=True, text=True, check=True).stdout
    blocks = [[line.strip() for line in block.splitlines() if "#" not in line] for block in listing.split("\n\n")]
    groups = {block[0]: block[1:] for block in blocks if block}

    def expand(names):
        return {call for name in names for call in (expand(groups[name]) if name in groups else [name])}

    calls = set()
    for line in UNIT["SystemCallFilter"]:
        calls = calls - expand(line[1:].split()) if line[0] == "~" else calls | expand(line.split())
    return calls


def set_read_only(path, is_read_only):
    attributes = (ctypes.c_uint64 * 4)(*((MOUNT_ATTR_RDONLY, 0) if is_read_only else (0, MOUNT_ATTR_RDONLY)))
    size = ctypes.c_size_t(ctypes.sizeof(attributes))
    checked(LIBC.syscall(SYS_MOUNT_SETATTR, AT_FDCWD, os.fsencode(path), AT_RECURSIVE, attributes, size))


def confine_files(folder):
    """ProtectSystem=strict, ProtectHome=, PrivateTmp= and ProtectProc=; only in this process's own namespace."""
    checked(LIBC.mount(None, b"/", None, MS_REC | MS_PRIVATE, None))
    installation = {sys.base_prefix, sys.prefix, str(Path(__file__).parents[2])}
    kept = {path: os.open(path, os.O_PATH) for path in sorted({*installation, str(folder)})}
    for hidden in (b"/root", b"/home", b"/tmp"):
        checked(LIBC.mount(b"tmpfs", hidden, b"tmpfs", 0, None))
    for path, descriptor in kept.items():
        Path(path).mkdir(parents=True, exist_ok=True)
        checked(LIBC.mount(f"/proc/self/fd/{descriptor}".encode(), path.encode(), None, MS_BIND | MS_REC, None))
    checked(LIBC.mount(b"proc", b"/proc", b"proc", 0, f"hidepid={UNIT['ProtectProc'][0]}".encode()))
    set_read_only("/", True)
    set_read_only("/tmp", False)
    for path in sorted(installation):  # It may lie under /tmp.
        set_read_only(path, True)
    set_read_only(folder, False)


def become_nobody(folder):
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    for capability in range(int(Path("/proc/sys/kernel/cap_last_cap").read_text()) + 1):
        checked(LIBC.prctl(PR_CAPBSET_DROP, capability, 0, 0, 0))
    os.setgroups([])
    os.setgid(nobody.pw_gid)
    os.setuid(nobody.pw_uid)


def load_filter(default, action, rules):
    """libseccomp takes the native architecture alone, as SystemCallArchitectures=native does."""
    seccomp = ctypes.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = ctypes.c_void_p
    context = ctypes.c_void_p(seccomp.seccomp_init(default))
    for name, *comparisons in rules:
        if (number := seccomp.seccomp_syscall_resolve_name(name.encode())) >= 0:
            array = (Comparison * len(comparisons))(*comparisons)
            checked(seccomp.seccomp_rule_add_array(context, action, number, len(comparisons), array))
    checked(seccomp.seccomp_load(context))


def confine_calls(calls):
    checked(LIBC.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    families = {getattr(socket, name) for name in UNIT["RestrictAddressFamilies"][0].split()}
    others = [Comparison(0, SCMP_CMP_EQ, family) for family in range(max(families)) if family not in families]
    others.append(Comparison(0, SCMP_CMP_GT, max(families)))
    load_filter(SCMP_ACT_ALLOW, SCMP_ACT_ERRNO | errno.EAFNOSUPPORT, [("socket", other) for other in others])
    # RestrictNamespaces= and LockPersonality=, a little stricter than systemd's.
    load_filter(SCMP_ACT_ALLOW, SCMP_ACT_ERRNO | errno.ENOSYS, [("clone3",)])
    refusal = SCMP_ACT_ERRNO | getattr(errno, UNIT["SystemCallErrorNumber"][0])
    load_filter(refusal, SCMP_ACT_ALLOW, [(name,) for name in calls - {"unshare", "setns", "personality"}])


def main(folder, command):
    calls = allowed_calls()
    if os.getuid() == 0 and LIBC.unshare(CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC) == 0:
        confine_files(folder)
        become_nobody(folder)
    confine_calls(calls)
    os.umask(int(UNIT["UMask"][0], 8))
    os.chdir(folder)
    os.execv(command[0], command)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
