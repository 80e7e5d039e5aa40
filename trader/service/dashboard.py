"""Serves a daemon's status and report from its journal. It has its own process, and only ever reads."""

import gzip
import json
import re
import threading
import time
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs
from wsgiref.types import StartResponse, WSGIEnvironment

from waitress.server import create_server

from trader.errors import InputError
from trader.report.page import render, whole_page
from trader.report.run import run_content
from trader.service.review import load_reviewed
from trader.service.status import is_alive, liveness
from trader.trading.journal import read_journal, read_meta

LOOPBACK = "127.0.0.1"
LOCAL_NAMES = ("localhost", LOOPBACK, "[::1]")
MOST_CANDLES = 5000
"""The views are sent again at every bar, often to a phone."""
REST_FACTOR = 10
"""After building the views it rests this many times as long, which leaves the processor to the daemon."""
VERSION = """
SELECT printf('%d-%d-%d-%d-%d', (SELECT max(time) FROM equity), (SELECT count(*) FROM decisions),
    (SELECT count(*) FROM deals), (SELECT count(*) FROM learning), (SELECT max(rowid) FROM events))
"""
HEADERS = [
    ("Cache-Control", "no-store"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
    ("X-Frame-Options", "DENY"),
]


class Dashboard:
    """A WSGI application: the page at `/`, and at `/update` what has changed since the page's version."""

    def __init__(self, folder: Path, other_hosts: Collection[str] = ()) -> None:
        self._folder = folder
        self._hosts = {_host_name(host) for host in (*LOCAL_NAMES, *other_hosts)}
        self._lock = threading.Lock()
        self._version, self._content, self._rest_until = "", "", 0.0

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        code, kind, text = self._answer(environ)
        body, headers = text.encode(), [("Content-Type", f"{kind}; charset=utf-8"), ("Allow", "GET, HEAD"), *HEADERS]
        if "gzip" in environ.get("HTTP_ACCEPT_ENCODING", ""):
            body = gzip.compress(body, compresslevel=1)
            headers.append(("Content-Encoding", "gzip"))
        start_response(code, [*headers, ("Content-Length", str(len(body)))])
        return [] if environ["REQUEST_METHOD"] == "HEAD" else [body]

    def _answer(self, environ: WSGIEnvironment) -> tuple[str, str, str]:
        # Another site can point its own name at loopback and so read this page, but its requests carry that name.
        if _host_name(environ.get("HTTP_HOST", "")) not in self._hosts:
            return "403 Forbidden", "text/plain", "Open the dashboard as localhost, or name this host in --allow-host."
        if environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return "405 Method Not Allowed", "text/plain", "The dashboard is read-only."
        if environ["PATH_INFO"] == "/":
            status, _, content = self._views()
            return "200 OK", "text/html", whole_page("Dashboard", content, status)
        if environ["PATH_INFO"] == "/update":
            status, version, content = self._views()
            is_known = parse_qs(environ.get("QUERY_STRING", "")).get("version", [""]) == [version]
            return (
                "200 OK",
                "application/json",
                json.dumps({"status": status, "content": None if is_known else content}),
            )
        return "404 Not Found", "text/plain", "The dashboard is at /."

    def _views(self) -> tuple[str, str, str]:
        """The status, which is always fresh; then the other views, with their version."""
        try:
            with read_journal(self._folder) as connection:
                status, symbols = read_meta(connection, "status"), read_meta(connection, "run")["symbols"]
                newest = connection.execute(VERSION).fetchone()[0]
            version, content = self._content_at(newest)
        except InputError as error:
            return render("status.html", version="", status=None, problem=str(error)), "", ""
        context: dict[str, Any] = {"problem": "This folder holds a replay, or its daemon is still starting."}
        if status:
            digits = {symbol: each["spec"]["digits"] for symbol, each in symbols.items()}
            context = {"liveness": liveness(status), "is_alive": is_alive(status), "digits": digits}
        return render("status.html", version=version, status=status, **context), version, content

    def _content_at(self, version: str) -> tuple[str, str]:
        with self._lock:
            if version != self._version and time.monotonic() >= self._rest_until:
                started = time.thread_time()
                results, review = load_reviewed(self._folder, replay_frozen=False)
                self._version, self._content = version, run_content(results, review, MOST_CANDLES)
                self._rest_until = time.monotonic() + REST_FACTOR * (time.thread_time() - started)
            return self._version, self._content


def dashboard_server(folder: Path, port: int, other_hosts: Collection[str] = ()) -> Any:
    """Waitress's server, listening. Port 0 takes a free one, which is then its `effective_port`."""
    try:
        return create_server(
            Dashboard(folder, other_hosts), host=LOOPBACK, port=port, ident="trader", max_request_body_size=1024
        )
    except OSError as error:
        raise InputError(f"Port {port} cannot be used ({error.strerror}). Choose another with --port.") from error


def _host_name(host: str) -> str:
    """Without its port, which a tunnel may have changed."""
    return re.sub(r":\d+$", "", host).lower()
