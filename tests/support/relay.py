"""A stretch of network on loopback, in a process of its own. Freeze that, and nothing passes until it wakes."""

import signal
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from threading import Thread
from urllib.parse import urlsplit

from app.cli import local_servers


class Relay:
    def __init__(self, process, url):
        self._process, self.url = process, url

    @contextmanager
    def cut(self):
        """As in a real partition, nobody is told, and what was sent meanwhile arrives late."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)


@contextmanager
def relay(url, seconds_each_way=0.0):
    port = urlsplit(url).port
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        arguments = map(str, (listener.fileno(), port, seconds_each_way))
        process = local_servers.spawn([sys.executable, "-m", __name__, *arguments], pass_fds=[listener.fileno()])
        own_url = url.replace(f"127.0.0.1:{port}", f"127.0.0.1:{listener.getsockname()[1]}")
    try:
        yield Relay(process, own_url)
    finally:
        local_servers.stop(process, signal.SIGKILL)


def _pour(source, sink, seconds):
    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with suppress(OSError):
        while data := source.recv(1 << 20):
            if seconds:
                time.sleep(seconds)
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)


def _join(near, port, seconds):
    with suppress(OSError), near, socket.create_connection(("127.0.0.1", port)) as far, ThreadPoolExecutor() as back:
        back.submit(_pour, far, near, seconds)
        _pour(near, far, seconds)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # which ends it with its parent, whatever its threads are doing
    listening = socket.socket(fileno=int(sys.argv[1]))
    while True:
        Thread(target=_join, args=(listening.accept()[0], int(sys.argv[2]), float(sys.argv[3]))).start()
