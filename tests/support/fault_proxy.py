"""A proxy on loopback, in front of an S3Server, that fails as networks and other servers do."""

import base64
import contextlib
import re
import socket
import ssl
import struct
import subprocess
import threading
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from s3_server import HOST


@dataclass
class Seen:
    """A request, and the size of the bodies that went each way."""

    method: str
    target: str
    headers: dict
    client_port: int
    bytes_in: int = 0
    bytes_out: int = 0


@dataclass
class Rule:
    fault: Callable
    pattern: str
    times: float
    hits: int = 0


class Exchange(BaseHTTPRequestHandler):
    """One request. A fault is a function that serves it, with these steps."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        self.proxy = self.server.proxy
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.seen = Seen(self.command, self.path, headers, self.client_address[1])
        self.length = int(headers.get("content-length", 0))
        self.body = b""
        self.proxy.choose(self.seen)(self)

    do_GET = do_PUT = do_DELETE = serve

    def handle(self):
        with contextlib.suppress(OSError):  # The client has given up.
            super().handle()

    def log_message(self, *_):
        pass

    def receive(self, size=None):
        wanted = self.length if size is None else size
        self.body += self.rfile.read(wanted - len(self.body))
        self.seen.bytes_in = len(self.body)
        if len(self.body) < wanted:
            raise ConnectionError

    def forward(self, without=(), query=""):
        """The server's reply. It checks the client's own signature, unless the request is changed or is public."""
        self.receive()
        target = self.path + query
        headers = {name: value for name, value in self.seen.headers.items() if name not in without}
        if without or query or self.proxy.public:
            headers |= self.proxy.server.sign(self.command, target)
        return self.proxy.server.request(self.command, target, self.body or None, headers)

    def reply(self, status, headers, body, sent=None):
        """With only `sent` bytes of the body, if that is given."""
        self.send_response_only(status)
        for name, value in (headers | {"content-length": len(body)}).items():
            if name not in ("connection", "transfer-encoding"):
                self.send_header(name, value)
        self.seen.bytes_out = len(body[:sent])
        self.end_headers()
        self.wfile.write(body[:sent])

    def hang_up(self, abruptly=False):
        self.close_connection = True
        if abruptly:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()


def no_fault(exchange):
    exchange.reply(*exchange.forward())


def error(status, code="", message="", headers=None):
    def fault(exchange):
        exchange.receive()
        body = f"<Error><Code>{code}</Code><Message>{message}</Message></Error>"
        exchange.reply(status, headers or {}, body.encode())

    return fault


def delay(seconds):
    def fault(exchange):
        time.sleep(seconds)
        no_fault(exchange)

    return fault


def redirect(endpoint, status=307):
    return lambda exchange: error(status, headers={"location": endpoint + exchange.path})(exchange)


def reset(exchange):
    exchange.hang_up(abruptly=True)


def stall(exchange):
    exchange.proxy.closed.wait()
    exchange.hang_up()


def cut_reply(exchange):
    status, headers, body = exchange.forward()
    exchange.reply(status, headers, body, sent=len(body) // 2)
    exchange.hang_up()


def stall_in_reply(exchange):
    cut_reply(exchange)
    stall(exchange)


def cut_request(exchange):
    """The server gets half of the body, and then the connection ends."""
    exchange.receive(exchange.length // 2)
    lines = "".join(f"{name}: {value}\r\n" for name, value in exchange.seen.headers.items())
    if exchange.length:
        with socket.create_connection((HOST, exchange.proxy.server.port)) as server:
            server.sendall(f"{exchange.command} {exchange.path} HTTP/1.1\r\n{lines}\r\n".encode() + exchange.body)
    exchange.hang_up(abruptly=True)


def lose_reply(exchange):
    """The server does what was asked, and the client never hears."""
    exchange.forward()
    exchange.hang_up()


def flipped(body):
    middle = len(body) // 2
    return body[:middle] + bytes(byte ^ 1 for byte in body[middle : middle + 1]) + body[middle + 1 :]


def damage_request(then=no_fault):
    def fault(exchange):
        exchange.receive()
        exchange.body = flipped(exchange.body)
        then(exchange)

    return fault


def check_crc32(exchange):
    """As S3 does, and SeaweedFS 4.18 does not."""
    exchange.receive()
    given = base64.b64decode(exchange.seen.headers["x-amz-checksum-crc32"])
    (no_fault if given == zlib.crc32(exchange.body).to_bytes(4, "big") else error(400, "BadDigest"))(exchange)


def damage_reply(exchange):
    status, headers, body = exchange.forward()
    exchange.reply(status, headers, flipped(body))


def ignore_ranges(exchange):
    exchange.reply(*exchange.forward(without=["range"]))


def ignore_conditions(exchange):
    exchange.reply(*exchange.forward(without=["if-match", "if-none-match"]))


def pages_of(size):
    return lambda exchange: exchange.reply(*exchange.forward(query=f"&max-keys={size}"))


def make_certificate(folder, name=f"IP:{HOST}", subject="tests"):
    """A self-signed certificate for `name`. Returns its file and that of its key."""
    files = folder / "certificate.pem", folder / "key.pem"
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", files[1]]
    certificate = [
        "-x509",
        "-days",
        "2",
        "-subj",
        f"/CN={subject}",
        "-addext",
        f"subjectAltName={name}",
        "-out",
        files[0],
    ]
    subprocess.run(["openssl", "req", *key, *certificate], check=True, capture_output=True)
    return files


class Listener(ThreadingHTTPServer):
    request_queue_size = 256


class FaultProxy:
    """With `public`, it needs no keys, as a web server. With a `certificate` from make_certificate, it speaks TLS."""

    def __init__(self, server, public=False, certificate=None):
        self.server, self.public = server, public
        self.requests = []
        self.closed = threading.Event()
        self._rules = []
        self._lock = threading.Lock()
        self._listener = Listener((HOST, 0), Exchange)
        self._listener.proxy = self
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self._listener.socket = context.wrap_socket(self._listener.socket, True, do_handshake_on_connect=False)
        self.endpoint = f"{'https' if certificate else 'http'}://{HOST}:{self._listener.server_port}"
        threading.Thread(target=self._listener.serve_forever, args=[0.02], daemon=True).start()

    def inject(self, fault, pattern="", times=float("inf")):
        """Serves with `fault` the next requests whose "METHOD /target" has `pattern`. The first rule that fits wins."""
        rule = Rule(fault, pattern, times)
        self._rules.append(rule)
        return rule

    def choose(self, seen):
        with self._lock:
            self.requests.append(seen)
            for rule in self._rules:
                if rule.hits < rule.times and re.search(rule.pattern, f"{seen.method} {seen.target}"):
                    rule.hits += 1
                    return rule.fault
        return no_fault

    def matching(self, pattern):
        return [seen for seen in self.requests if re.search(pattern, f"{seen.method} {seen.target}")]

    @property
    def bytes_in(self):
        return sum(seen.bytes_in for seen in self.requests)

    @property
    def bytes_out(self):
        return sum(seen.bytes_out for seen in self.requests)

    def clear(self):
        """Forgets its faults and what it has counted."""
        with self._lock:
            self._rules.clear()
            self.requests.clear()

    def close(self):
        self.closed.set()
        self._listener.shutdown()
        self._listener.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
