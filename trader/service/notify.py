"""Messages to systemd, as sd_notify(3) defines them."""

import contextlib
import os
import socket


def notify(*assignments: str) -> None:
    """Send `READY=1`, `WATCHDOG=1` and the like. Does nothing outside a `Type=notify` unit."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        message = "\n".join(" ".join(assignment.split()) for assignment in assignments)
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection, contextlib.suppress(OSError):
            connection.setblocking(False)  # Trading never waits on the service manager.
            connection.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)
