"""Remotes on a real S3 server, and behind a web server."""

import json
import multiprocessing
import pickle
import shlex
import threading
from concurrent.futures import ThreadPoolExecutor

import fault_proxy as faults
import numpy as np
import pytest
from s3_bucket import contents, contents_at, run_cli

import tstore

pytest_plugins = ["s3_fixtures"]


@pytest.mark.parametrize("ending", ["", "/", "/a b+c/é&=%20~*"])
def test_what_is_pushed_is_pulled_and_read(bucket, filled, ending):
    bucket.set(AWS_ENDPOINT_URL=bucket.server.endpoint)
    url = bucket.url + ending
    filled.push(url)
    tstore.gc(url, now=True)
    assert f"{bucket.prefix}{ending.rstrip('/')}/HEAD" in bucket.objects()
    assert bucket.pulled(url) == contents_at(url) == contents(filled)


def test_tags_prefixes_and_mapped_tensors(bucket, filled):
    filled.tag("v1")
    first = contents(filled)
    filled["x"][0] = 0
    filled.create("live", data=np.ones(5), storage="mapped")
    with pytest.raises(tstore.Error, match="live"):
        filled.push(bucket.url)
    filled.push(bucket.url, mapped="skip")
    assert bucket.pulled(tag="v1") == first
    with tstore.open(bucket.url) as remote:
        assert contents(remote.snapshot("v1")) == first
        assert "live" not in remote and not remote["x"][0].any()
    filled.push(bucket.url + "-part", prefix="meta/")
    assert list(bucket.pulled(bucket.url + "-part")) == ["meta/labels"]


def test_only_what_changed_or_is_read_travels(bucket, filled):
    proxy, size, copy = bucket.proxy, filled["x"][...].nbytes, bucket.new_path()
    filled.push(bucket.url)
    tstore.pull(bucket.url, copy)
    assert proxy.bytes_in > size and proxy.bytes_out > size

    proxy.clear()
    filled["x"][100, 0] += 1
    filled.push(bucket.url)
    tstore.pull(bucket.url, copy)
    with tstore.open(bucket.url) as remote:
        assert np.array_equal(remote["x"][[100, 7]], filled["x"][[100, 7]])
    assert proxy.bytes_in < size / 20 and proxy.bytes_out < size / 10
    assert contents_at(copy) == contents(filled)


def test_a_cache_folder_spares_the_second_download(bucket, filled, tmp_path):
    filled.push(bucket.url)
    for _ in range(2):
        bucket.proxy.clear()
        with tstore.open(bucket.url, cache_dir=tmp_path / "cache") as remote:
            assert contents(remote) == contents(filled)
    assert bucket.proxy.bytes_out < filled["x"][...].nbytes / 20


def test_connections_are_kept_and_uploads_do_not_wait_for_leave(bucket, filled):
    filled.push(bucket.url)
    assert not any("expect" in seen.headers for seen in bucket.proxy.requests)
    with tstore.open(bucket.url, cache_bytes=0) as remote:
        bucket.proxy.clear()
        for row in range(0, 256, 16):
            assert np.array_equal(remote["x"][row], filled["x"][row])
    assert len({seen.client_port for seen in bucket.proxy.requests}) < len(bucket.proxy.requests) / 4


def test_the_command_line(bucket, filled):
    copy = bucket.new_path()
    for command in (["push", filled.path, bucket.url], ["gc", bucket.url], ["pull", bucket.url, copy]):
        assert run_cli(*command).returncode == 0
    assert contents_at(copy) == contents(filled)
    assert run_cli("get", bucket.url, "meta/labels", "--slice", "3:5").stdout == "[3, 4]\n"
    missing = run_cli("ls", bucket.url + "/typo")
    assert missing.returncode != 0 and bucket.url + "/typo" in missing.stderr


def test_what_is_missing_is_named(bucket):
    with pytest.raises(tstore.NotFoundError, match=bucket.prefix):
        tstore.open(bucket.url)
    with pytest.raises(tstore.NotFoundError, match="NoSuchBucket"):
        tstore.open("s3://no-such-bucket/a")


@pytest.mark.parametrize("is_first_push", [True, False])
def test_of_two_racing_pushes_one_conflicts(bucket, filled, is_first_push):
    other_path = bucket.new_path()
    if not is_first_push:
        filled.push(bucket.url)
        tstore.pull(bucket.url, other_path)
    both_ready = threading.Barrier(2, timeout=30)

    def together(exchange):
        both_ready.wait()
        faults.no_fault(exchange)

    with tstore.open(other_path, "a") as other, ThreadPoolExecutor(2) as pool:
        rivals = [filled, other]
        for number, rival in enumerate(rivals):
            rival.create("who", data=np.array([number]))
        bucket.proxy.inject(together, "^PUT .*/HEAD$", times=2)
        errors = [push.exception(60) for push in [pool.submit(rival.push, bucket.url) for rival in rivals]]
        winner = errors.index(None)
        assert isinstance(errors[1 - winner], tstore.ConflictError)
        assert bucket.pulled() == contents(rivals[winner])
        rivals[1 - winner].push(bucket.url, force=True)
        assert bucket.pulled() == contents(rivals[1 - winner])


def test_a_web_server_is_read_without_keys(bucket, filled):
    filled.push(bucket.url)
    bucket.set(AWS_SESSION_TOKEN="token")
    front, web = bucket.new_proxy(), bucket.new_proxy(public=True)
    front.inject(faults.redirect(web.endpoint, 302))
    for url in map(bucket.web_url, (web, front)):
        assert bucket.pulled(url) == contents_at(url) == contents(filled)
    assert not any(name.startswith(("authorization", "x-amz")) for seen in web.requests for name in seen.headers)

    filled["x"][0] = 0
    for change in (filled.push, tstore.gc):
        with pytest.raises(tstore.ReadOnlyError):
            change(bucket.web_url(web))
    assert {seen.method for seen in web.requests} == {"GET"}


def test_tls_is_refused_unless_the_certificate_is_trusted(bucket, filled, tmp_path):
    certificate = faults.make_certificate(tmp_path)
    s3, web = bucket.new_proxy(certificate=certificate), bucket.new_proxy(certificate=certificate, public=True)
    bucket.set(AWS_ENDPOINT_URL=s3.endpoint)

    def assert_refused(url):
        with pytest.raises(tstore.IoError, match="certificate is not trusted"):
            tstore.open(url)

    assert_refused(bucket.url)
    assert_refused(bucket.web_url(web))
    assert s3.requests == web.requests == []
    bucket.set(AWS_CA_BUNDLE=certificate[0])
    filled.push(bucket.url)
    assert bucket.pulled() == contents(filled)
    bucket.set(AWS_CA_BUNDLE="", SSL_CERT_FILE=certificate[0])
    assert contents_at(bucket.web_url(web)) == contents(filled)

    bucket.set(SSL_CERT_FILE="")
    assert_refused(bucket.url)  # Although a connection to it is still open.
    bucket.set(AWS_CA_BUNDLE=tmp_path / "typo.pem")
    with pytest.raises(tstore.IoError, match=r"typo\.pem"):
        tstore.open(bucket.url)


def test_a_trusted_certificate_of_another_host_is_refused(bucket, tmp_path):
    certificate = faults.make_certificate(tmp_path, "DNS:other.test")
    proxy = bucket.new_proxy(certificate=certificate)
    bucket.set(AWS_ENDPOINT_URL=proxy.endpoint, AWS_CA_BUNDLE=certificate[0])
    with pytest.raises(tstore.IoError, match="certificate is not trusted"):
        tstore.open(bucket.url)
    assert proxy.requests == []


def test_https_redirects_to_any_trusted_server_but_not_to_http(bucket, filled, tmp_path):
    filled.push(bucket.url)
    servers, bundle = [], ""
    for name in ("front", "back"):
        (tmp_path / name).mkdir()
        certificate = faults.make_certificate(tmp_path / name, subject=name)
        servers.append(bucket.new_proxy(certificate=certificate, public=True))
        bundle += certificate[0].read_text()
    (tmp_path / "both.pem").write_text(bundle)
    bucket.set(SSL_CERT_FILE=tmp_path / "both.pem")
    front, back = servers
    assert contents_at(bucket.web_url(front)) == contents(filled)
    front.inject(faults.redirect(back.endpoint))
    assert contents_at(bucket.web_url(front)) == contents(filled)

    plain = bucket.new_proxy(public=True)
    back.inject(faults.redirect(plain.endpoint))
    with pytest.raises(tstore.IoError, match="less safe"):
        tstore.open(bucket.web_url(front))
    assert plain.requests == []


def test_keys_from_a_process_are_renewed_when_they_expire(bucket, filled, tmp_path):
    keys = tmp_path / "keys.json"
    keys.write_text(json.dumps({"Version": 1, "AccessKeyId": "old", "SecretAccessKey": "old"}))
    bucket.config.write_text(f"[profile lab]\ncredential_process = cat {shlex.quote(str(keys))}\n")
    bucket.set(AWS_ACCESS_KEY_ID="", AWS_SECRET_ACCESS_KEY="", AWS_PROFILE="lab")

    def expire(exchange):
        server = bucket.server
        keys.write_text(json.dumps({"Version": 1, "AccessKeyId": server.key_id, "SecretAccessKey": server.secret}))
        faults.error(400, "ExpiredToken")(exchange)

    bucket.proxy.inject(expire, times=1)
    filled.push(bucket.url)
    assert "Credential=old/" in bucket.proxy.requests[0].headers["authorization"]
    assert bucket.pulled() == contents(filled)


def test_wrong_or_missing_keys_are_named_at_once(bucket, filled):
    bucket.set(AWS_SECRET_ACCESS_KEY="wrong")
    with pytest.raises(tstore.IoError, match="SignatureDoesNotMatch"):
        filled.push(bucket.url)
    bucket.set(AWS_ACCESS_KEY_ID="", AWS_SECRET_ACCESS_KEY="")
    with pytest.raises(tstore.IoError, match="no AWS keys were found"):
        tstore.open(bucket.url)
    assert len(bucket.proxy.requests) == 2


def test_secrets_are_in_no_log_object_pickle_or_file(bucket, filled, tmp_path):
    bucket.set(TSTORE_LOG="debug")
    bucket.proxy.inject(faults.error(503, "SlowDown"), times=1)
    results = [run_cli("push", filled.path, bucket.url), run_cli("pull", bucket.url, bucket.new_path())]
    assert [result.returncode for result in results] == [0, 0] and "SlowDown" in results[0].stderr
    traces = [(result.stdout + result.stderr).encode() for result in results]
    with tstore.open(bucket.url, cache_dir=tmp_path / "cache") as remote:
        pickled = pickle.dumps(remote["x"])
        traces += [pickled, repr(remote).encode()]
        assert np.array_equal(pickle.loads(pickled)[...], filled["x"][...])
    traces += [*bucket.objects().values(), *(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())]
    for secret in (bucket.server.secret, bucket.server.key_id):
        assert not any(secret.encode() in trace for trace in traces)


@pytest.mark.parametrize("header", ["authorization", "x-amz-security-token"])
def test_secrets_that_a_server_repeats_are_not_shown(bucket, filled, header):
    bucket.set(TSTORE_LOG="debug", AWS_SESSION_TOKEN="hunter2-hunter2-hunter2")
    bucket.proxy.inject(lambda exchange: faults.error(400, "InvalidToken", exchange.seen.headers[header])(exchange))
    result = run_cli("push", filled.path, bucket.url)
    assert result.returncode != 0 and "InvalidToken" in result.stderr
    assert not any(secret in result.stderr for secret in ("hunter2", "Signature=", bucket.server.key_id))


@pytest.mark.parametrize(
    ("command", "form"),
    [("gc", "s3://me:hunter2@tests/a"), ("ls", "http://me:hunter2@{}/a"), ("verify", "http://{}/a?key=hunter2")],
)
def test_a_url_with_a_secret_is_refused_and_not_repeated(bucket, filled, command, form):
    url = form.format(bucket.proxy.endpoint.removeprefix("http://"))
    for call in (tstore.open, filled.push, tstore.gc, bucket.pulled):
        with pytest.raises(ValueError, match="must not have") as refusal:
            call(url)
        assert "hunter2" not in str(refusal.value)
    result = run_cli(command, url)
    assert "must not have" in result.stderr and "hunter2" not in result.stdout + result.stderr
    assert bucket.proxy.requests == []


def test_forked_children_read_beside_their_parent(bucket, filled):
    filled.push(bucket.url)
    expected = filled["x"][...]
    with tstore.open(bucket.url, cache_bytes=0) as remote:
        x = remote["x"]

        def read_rows():
            for row in range(0, 256, 32):
                assert np.array_equal(x[row], expected[row])

        read_rows()
        children = [multiprocessing.get_context("fork").Process(target=read_rows, daemon=True) for _ in range(3)]
        with ThreadPoolExecutor(1) as pool:
            reading = pool.submit(read_rows)
            for child in children:
                child.start()
            reading.result(60)
        for child in children:
            child.join(60)
        assert [child.exitcode for child in children] == [0, 0, 0]
        read_rows()
