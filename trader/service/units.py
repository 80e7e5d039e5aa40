"""Writes out the systemd units, and what they need, for this copy of the program."""

import re
import secrets
import shutil
import subprocess
import sys
import sysconfig
from importlib.resources import files
from pathlib import Path

from trader.bridge.credentials import TOKEN
from trader.errors import InputError
from trader.files import write_atomically

USUAL_PROGRAM = "/opt/trader/venv/bin/trader"
"""As the files in `systemd/` name it."""
BACK_OFF_SINCE_VERSION = 254
HIDDEN_FOLDERS = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")
"""What ProtectHome= and PrivateTmp= hide from the daemon."""


def write_units(root: Path, program: Path, systemd_version: int | None, config: str) -> list[Path]:
    """Write under `root`, and return what was written. Settings and the token are kept if they are there."""
    if not re.fullmatch(r"[\w./+-]+", str(program)):
        raise InputError(f"A unit cannot name {program}, for its spaces or symbols. Install in /opt/trader/venv.")
    shipped = {
        source.name: source.read_text(encoding="utf-8").replace(USUAL_PROGRAM, str(program))
        for source in files("trader.systemd").iterdir()
        if source.is_file()
    }
    ours = {
        f"etc/systemd/system/{name}": (_for_version(text, systemd_version), 0o644)
        for name, text in sorted(shipped.items())
        if name.endswith(".service")
    } | {
        "etc/sysusers.d/trader.conf": (shipped["sysusers.conf"], 0o644),
        "etc/tmpfiles.d/trader.conf": (shipped["tmpfiles.conf"], 0o644),
        "usr/local/bin/traderctl": (shipped["traderctl.sh"], 0o755),
    }
    operators = {
        "etc/trader/service.env": (shipped["service.env"], 0o644),
        "etc/trader/config.toml": (config, 0o640),
        f"etc/trader/credentials/{TOKEN}": (secrets.token_hex(24) + "\n", 0o640),
    }
    wanted = ours | {name: file for name, file in operators.items() if not (root / name).exists()}
    for folder, mode in (("etc/trader", 0o755), ("etc/trader/credentials", 0o750)):
        (root / folder).mkdir(mode, parents=True, exist_ok=True)
    for name, (text, mode) in wanted.items():
        write_atomically(root / name, text.encode())
        (root / name).chmod(mode)
    return [root / name for name in wanted]


def installed_program() -> Path:
    return Path(sysconfig.get_path("scripts"), "trader")


def out_of_reach(program: Path) -> str:
    """Why the sandboxed service could not run this copy; empty if it could."""
    for path in (program, Path(sys.executable), Path(__file__)):
        if any(path.resolve().is_relative_to(folder) for folder in HIDDEN_FOLDERS):
            return (
                f"The service's sandbox hides {path.resolve()}. Install with the system's Python outside home and "
                "temporary folders: `/usr/bin/python3 -m venv /opt/trader/venv`."
            )
    return ""


def systemd_version() -> int | None:
    if not shutil.which("systemctl"):
        return None
    answer = subprocess.run(["systemctl", "--version"], capture_output=True, text=True, check=False).stdout
    return int(found[1]) if (found := re.match(r"systemd (\d+)", answer)) else None


def _for_version(unit: str, version: int | None) -> str:
    """An older systemd would warn of the back-off settings at each reload. It restarts at a steady pace."""
    if version is None or version >= BACK_OFF_SINCE_VERSION:
        return unit
    return re.sub(r"(?m)^(?=RestartSteps|RestartMaxDelaySec)", f"# Needs systemd {BACK_OFF_SINCE_VERSION}: ", unit)
