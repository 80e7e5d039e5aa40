"""Starting the bridge."""

from __future__ import annotations

import argparse
import importlib.util
import ipaddress
import logging
import signal
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

from .credentials import PASSWORD, read_secret, read_token
from .order_record import OrderRecord
from .server import Application
from .wire import DEFAULT_PORT, INVALID, MAX_REQUEST_BYTES, BridgeError
from .worker import Worker, WorkerOptions

log = logging.getLogger("bridge")


def main(arguments: Sequence[str] | None = None) -> None:
    """The single file's command line."""
    parser = argparse.ArgumentParser(prog="trader-bridge.pyz", description="Serves a MetaTrader 5 terminal to trader.")
    add = parser.add_argument
    add("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    add("--port", type=int, default=DEFAULT_PORT, help="(default: %(default)s)")
    add("--state-dir", type=Path, default=Path("bridge-state"), help="for the record of orders (default: %(default)s)")
    add("--token-file", type=Path, help="else the credential bridge-token, or TRADER_BRIDGE_TOKEN")
    add("--password-file", type=Path, help="else the credential mt5-password, TRADER_MT5_PASSWORD, or the saved one")
    add("--terminal", dest="path", help="the path of terminal64.exe (default: the package looks for it)")
    add("--portable", action="store_true", help="start the terminal in portable mode")
    add("--login", type=int, help="log in to this account and trade no other (default: the last one used)")
    add("--server", help="the trade server of --login")
    add("--allow-real-account", action="store_true", help="let orders through to a real account")
    add("--call-seconds", type=float, default=WorkerOptions.call_seconds, help="the deadline of a call")
    add("--start-seconds", type=float, default=WorkerOptions.start_seconds, help="the deadline for attaching")
    given = vars(parser.parse_args(arguments))
    host, port, state_dir = given.pop("host"), given.pop("port"), given.pop("state_dir")
    try:
        token = read_token(given.pop("token_file"), "--token-file")
        password = read_secret(PASSWORD, given.pop("password_file"))
        serve(host, port, state_dir, token, WorkerOptions(password=password, **given))
    except BridgeError as error:
        parser.exit(2, f"{error}\n")


def serve(host: str, port: int, state_dir: Path, token: str, options: WorkerOptions) -> None:
    """Answer requests until SIGTERM or Ctrl-C."""
    if missing := [name for name in (options.package, "numpy", "waitress") if importlib.util.find_spec(name) is None]:
        raise BridgeError(
            INVALID,
            f"This Python lacks {' and '.join(missing)}. The bridge needs a Windows Python (on Linux, under Wine) with "
            "`pip install MetaTrader5 numpy==1.26.4 waitress`. `trader bridge --write FILE` makes the file to run "
            "there, and `trader bridge --simulate FILE` needs no terminal.",
        )
    from waitress.server import create_server

    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    worker = Worker(options)
    application = Application(token, worker, OrderRecord(state_dir))
    try:
        is_loopback = ipaddress.ip_address(host).is_loopback
        server = create_server(application, host=host, port=port, max_request_body_size=MAX_REQUEST_BYTES)
    except (OSError, ValueError) as error:
        raise BridgeError(INVALID, f"Cannot listen on {host}:{port}: {error}. Try another --host or --port.") from error
    if not is_loopback:
        log.warning("The token and orders travel unencrypted: let only an SSH or WireGuard tunnel reach %s.", host)

    def stop(*_: object) -> None:
        worker.stop()
        sys.exit(0)

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    log.info("Listening on http://%s:%s", host, server.effective_port)  # type: ignore[union-attr]
    threading.Thread(target=worker.call, args=("status", {}), daemon=True).start()
    server.run()
