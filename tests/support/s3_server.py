"""A real S3 server on loopback: SeaweedFS, which `./run test` installs into build/seaweedfs."""

import contextlib
import hashlib
import hmac
import http.client
import json
import os
import secrets
import socket
import subprocess
import time
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlencode
from xml.etree import ElementTree

PROGRAM = Path(os.environ.get("TSTORE_WEED", Path(__file__).parents[2] / "build/seaweedfs/bin/weed"))
HOST = "127.0.0.1"
REGION = "us-east-1"
BUCKET = "tests"
PARTS = ("s3", "master", "volume", "filer")


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


class S3Server:
    """Serves BUCKET from `folder`, to those who have its keys, until it is closed."""

    def __init__(self, folder):
        self.key_id, self.secret = "KEY" + secrets.token_hex(8).upper(), secrets.token_urlsafe(30)
        self._folder = Path(folder)
        keys = [{"accessKey": self.key_id, "secretKey": self.secret}]
        identity = {"name": "tests", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
        (self._folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        # Another process may take a port between our finding it free and the server's using it.
        for _ in range(3):
            self._start()
            if self._becomes_ready():
                return
            self.close()
        raise RuntimeError("SeaweedFS did not start:\n" + (self._folder / "log").read_text()[-3000:])

    def _start(self):
        names = [f"{part}.port{kind}" for part in PARTS for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        self.port = ports["s3.port"]
        # It makes these whatever its options are.
        self._sockets = [f"/tmp/seaweedfs-{part}-grpc-{ports[f'{part}.port.grpc']}.sock" for part in PARTS]
        self.endpoint = f"http://{HOST}:{self.port}"
        data = self._folder / str(self.port)
        data.mkdir()
        options = ports | {
            "dir": data,
            "ip": HOST,
            "ip.bind": HOST,
            "master.telemetry": "false",
            "master.peers": "none",
            "volume.max": 100,
            "volume.minFreeSpace": 0,
            "filer.localSocket": "filer.sock",
            "s3": "true",
            "s3.config": self._folder / "s3.json",
            "s3.iam": "false",
            "s3.localSocket": "s3.sock",
            "s3.port.iceberg": 0,
        }
        command = [PROGRAM, "server", *(f"-{name}={value}" for name, value in options.items())]
        with open(self._folder / "log", "w") as log:
            # It dies with us, and sees none of the user's settings, keys or proxies.
            self._process = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", *command], cwd=data, env={"HOME": data}, stdout=log, stderr=log
            )

    def _becomes_ready(self):
        deadline = time.monotonic() + 60
        while self._process.poll() is None and time.monotonic() < deadline:
            # Until it has logged this, the port may be another's.
            if f"at http port {self.port}" in (self._folder / "log").read_text():
                with contextlib.suppress(OSError):
                    self.request("PUT", f"/{BUCKET}")
                    # Version 4.18 takes one write, and then holds up the next until it has run for 15 s.
                    if all(self.request("PUT", f"/{BUCKET}/ready", bytes(4096))[0] == 200 for _ in range(2)):
                        return True
            time.sleep(0.05)
        return False

    def close(self):
        self._process.kill()
        self._process.wait()
        for path in self._sockets:
            Path(path).unlink(missing_ok=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def variables(self):
        """The environment in which AWS's tools would use this server."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_REGION": REGION,
            "AWS_ACCESS_KEY_ID": self.key_id,
            "AWS_SECRET_ACCESS_KEY": self.secret,
        }

    def sign(self, method, target):
        """The headers that authorize a request, whatever others it has."""
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        headers = {"host": f"{HOST}:{self.port}", "x-amz-content-sha256": "UNSIGNED-PAYLOAD", "x-amz-date": now}
        path, _, query = target.partition("?")
        query = urlencode(sorted(parse_qsl(query, keep_blank_values=True)), quote_via=quote)
        lines, names = "".join(f"{name}:{value}\n" for name, value in headers.items()), ";".join(headers)
        digest = hashlib.sha256("\n".join([method, path, query, lines, names, "UNSIGNED-PAYLOAD"]).encode()).hexdigest()
        scope = f"{now[:8]}/{REGION}/s3/aws4_request"
        key = f"AWS4{self.secret}".encode()
        for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{now}\n{scope}\n{digest}"]:
            key = hmac.digest(key, part.encode(), "sha256")
        proof = f"Credential={self.key_id}/{scope}, SignedHeaders={names}, Signature={key.hex()}"
        return headers | {"authorization": f"AWS4-HMAC-SHA256 {proof}"}

    def request(self, method, target, body=None, headers=None):
        """Returns the status, headers and body. It is signed unless `headers` are given."""
        with contextlib.closing(http.client.HTTPConnection(HOST, self.port, timeout=60)) as connection:
            connection.request(method, target, body, self.sign(method, target) if headers is None else headers)
            reply = connection.getresponse()
            return reply.status, {name.lower(): value for name, value in reply.getheaders()}, reply.read()

    def objects(self, prefix):
        """The bytes of each object under a prefix, by key."""
        found, query = {}, {"list-type": 2, "prefix": prefix}
        while True:
            page = ElementTree.fromstring(self.request("GET", f"/{BUCKET}?{urlencode(query, quote_via=quote)}")[2])
            for key in page.iterfind("{*}Contents/{*}Key"):
                found[key.text] = self.request("GET", f"/{BUCKET}/{quote(key.text)}")[2]
            if page.findtext("{*}IsTruncated") != "true":
                return found
            query["continuation-token"] = page.findtext("{*}NextContinuationToken")
