"""An HTTP server on loopback that records what is posted to it."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Received(NamedTuple):
    path: str
    headers: dict[str, str]
    body: bytes
    status: int | None

    @property
    def json(self):
        return json.loads(self.body)


class Recorder:
    """Answers with `status` and `headers`. With a status of None it hangs until it is closed."""

    def __init__(self, status=200, headers=None):
        self.status, self.headers, self.received = status, headers or {}, []
        self._closed = threading.Event()
        recorder = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body, status = self.rfile.read(int(self.headers["content-length"])), recorder.status
                headers = {name.lower(): value for name, value in self.headers.items()}
                recorder.received.append(Received(self.path, headers, body, status))
                if status is None:
                    recorder._closed.wait()
                    return
                self.send_response(status)
                for header in {"content-length": "0", **recorder.headers}.items():
                    self.send_header(*header)
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    @property
    def accepted(self):
        return [it for it in self.received if it.status == 200]

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()
