"""Debian's Chromium, driven by Playwright, and a proxy that serves the service under a prefix."""

import shutil
import threading
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import sync_playwright

PREFIX = "/tools/aloof"


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        names = ["--host-resolver-rules=MAP *.example 127.0.0.1", "--no-proxy-server"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=names)
        yield browser
        browser.close()


@contextmanager
def watched_page(browser, **options):
    """With `complaints`: all that its console calls an error, a breach of the policy included."""
    context = browser.new_context(**{"viewport": {"width": 1280, "height": 900}, "locale": "en-GB", **options})
    page = context.new_page()
    page.complaints = []
    page.on("console", lambda message: message.type == "error" and page.complaints.append(message.text))
    page.on("pageerror", lambda error: page.complaints.append(str(error)))
    yield page
    context.close()


@contextmanager
def proxy_to(port):
    """Yields the address of the dashboard. Any path outside the prefix is a 404."""

    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith(f"{PREFIX}/"):
                return self.send_error(404)
            upstream = HTTPConnection("127.0.0.1", port, timeout=120)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            try:
                upstream.request(self.command, self.path.removeprefix(PREFIX), body, dict(self.headers))
                reply = upstream.getresponse()
            except OSError:
                return self.send_error(502)
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                if name != "transfer-encoding":
                    self.send_header(name, value)
            with suppress(Exception):  # Either side may hang up on an event stream.
                self.end_headers()
                while part := reply.read1():
                    self.wfile.write(part)
            return upstream.close()

        do_GET = do_POST = do_PATCH = do_DELETE = forward

        def log_message(self, *_):
            pass

    class Proxy(ThreadingHTTPServer):
        request_queue_size = 64

    with Proxy(("127.0.0.1", 0), Forward) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}{PREFIX}/"
        server.shutdown()
