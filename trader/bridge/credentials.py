"""Secrets, which never pass through a command line or a log."""

from __future__ import annotations

import os
import re
from pathlib import Path

from .wire import INVALID, BridgeError

TOKEN, PASSWORD = "bridge-token", "mt5-password"
"""The names of the systemd credentials."""


def variable_of(name: str) -> str:
    return "TRADER_" + name.upper().replace("-", "_")


def read_secret(name: str, path: Path | None) -> str:
    """From `path`, else the systemd credential, else the environment. Empty if there is none."""
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    if path is None and folder and Path(folder, name).exists():
        path = Path(folder, name)
    if path is None:
        return os.environ.get(variable_of(name), "").strip()
    try:
        return path.expanduser().read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise BridgeError(INVALID, f"Cannot read the {name} from {path}: {cause}.") from None


def read_token(path: Path | None, setting: str) -> str:
    """`setting` is how the user names a token's file to this program."""
    token = read_secret(TOKEN, path)
    if not re.fullmatch(r"[!-~]{16,}", token):
        raise BridgeError(
            INVALID,
            "The bridge and the daemon must share a token of 16 or more ASCII characters, without spaces. Make one "
            f"with `openssl rand -hex 24 > {TOKEN}` and name that file in {setting}, or pass it as the systemd "
            f"credential {TOKEN} or in {variable_of(TOKEN)}.",
        )
    return token
