"""A TCP proxy on loopback whose connections can be cut, stalled, or made to lose replies."""

import random
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer


class Proxy(ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, target_port: int) -> None:
        super().__init__(("127.0.0.1", 0), BaseRequestHandler)
        self.port, self._target_port = self.server_address[1], target_port
        self.replies_lost = 0
        self._open: set[socket.socket] = set()
        self._is_cut, self._loss, self._dice = False, 0.0, random.Random(0)
        self._flowing = threading.Event()
        self._flowing.set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    @contextmanager
    def cut(self) -> Iterator[None]:
        self._is_cut = True
        _hang_up(*self._open.copy())
        yield
        self._is_cut = False

    @contextmanager
    def stalled(self) -> Iterator[None]:
        """What is sent meanwhile arrives afterwards, even if its sender has given up."""
        self._flowing.clear()
        yield
        self._flowing.set()

    @contextmanager
    def losing_replies(self, share: float) -> Iterator[None]:
        """The request has had its effect by the time that its connection breaks."""
        self._loss = share
        yield
        self._loss = 0.0

    def finish_request(self, near: socket.socket, _address: object) -> None:
        self._open.add(near)
        if not self._is_cut:
            with suppress(OSError), socket.create_connection(("127.0.0.1", self._target_port)) as far:
                replies = threading.Thread(target=self._carry, args=(far, near, True), daemon=True)
                replies.start()
                self._carry(near, far, False)
                replies.join()
        self._open.discard(near)

    def server_close(self) -> None:
        self.shutdown()
        super().server_close()

    def _carry(self, source: socket.socket, sink: socket.socket, is_reply: bool) -> None:
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(2**16):
                self._flowing.wait()
                if is_reply and self._dice.random() < self._loss:
                    self.replies_lost += 1
                    break
                sink.sendall(data)
        _hang_up(source, sink)


def _hang_up(*ends: socket.socket) -> None:
    for end in ends:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
