"""A real web server on loopback that records what it is sent, and can fail or hang."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "s3cr3t0token0of0the0channel"


class Webhook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.posts, self.pings, self.code, self.answered = [], [], 200, 0
        self.may_answer = threading.Event()
        self.may_answer.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.may_answer.set()
        self.shutdown()
        self.server_close()

    def url(self, scheme="json", options=""):
        return f"{scheme}://127.0.0.1:{self.server_port}/{SECRET}{options}"

    def titles(self):
        return [post["title"].removeprefix("trader: ") for post in self.posts]

    def handle_error(self, *_):
        """A daemon that exits leaves its request unanswered."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self._answer(self.server.posts, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def do_GET(self):
        self._answer(self.server.pings, self.path)

    def _answer(self, record, request):
        code = self.server.code
        record.append(request)
        self.server.may_answer.wait()
        self.server.answered += 1
        self.send_response(code)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
