"""A relay on loopback that holds each request back. It runs in a process of its own, and copies in the kernel."""

import contextlib
import multiprocessing
import multiprocessing.connection
import os
import select
import socket
import threading
import time
from collections.abc import Iterator

HOST = "127.0.0.1"
PIPE_BYTES = 1 << 16


def _relay(client: socket.socket, port: int, seconds: float) -> None:
    drain, fill = os.pipe()
    with client, socket.create_connection((HOST, port)) as server, contextlib.suppress(OSError):
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        ends = {end.fileno(): end for end in (client, server)}
        waiting = select.poll()
        for descriptor in ends:
            waiting.register(descriptor, select.POLLIN)
        last = server
        while True:
            source = ends[waiting.poll()[0][0]]
            if source is client and last is server:
                time.sleep(seconds)
            last = source
            if not (left := os.splice(source.fileno(), fill, PIPE_BYTES)):
                break
            while left:
                left -= os.splice(drain, (server if source is client else client).fileno(), left)
    os.close(drain)
    os.close(fill)


def _serve(listener: socket.socket, port: int, seconds: float) -> None:
    """Ends with its parent, however that ends."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    while parent.sentinel not in multiprocessing.connection.wait([listener, parent.sentinel]):
        threading.Thread(target=_relay, args=(listener.accept()[0], port, seconds), daemon=True).start()


@contextlib.contextmanager
def delayed(port: int, seconds: float) -> Iterator[str]:
    """Gives the endpoint that leads to `port`."""
    with socket.create_server((HOST, 0), backlog=1024) as listener:
        relay = multiprocessing.get_context("fork").Process(target=_serve, args=(listener, port, seconds), daemon=True)
        relay.start()
        try:
            yield f"http://{HOST}:{listener.getsockname()[1]}"
        finally:
            relay.kill()
            relay.join()
