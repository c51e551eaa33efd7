"""Each fault of a network or a server ends in the right data or a clear error, and never in a damaged remote."""

import signal
import subprocess
import sys
import threading

import fault_proxy as faults
import pytest
from s3_bucket import CLI, contents, contents_at

import tstore

pytest_plugins = ["s3_fixtures"]

PASSING = {
    "503": faults.error(503, "SlowDown"),
    "500": faults.error(500, "InternalError"),
    "429": faults.error(429),
    "409": faults.error(409, "ConditionalRequestConflict"),
    "400 timeout": faults.error(400, "RequestTimeout"),
    "reset": faults.reset,
    "cut request": faults.cut_request,
    "cut reply": faults.cut_reply,
    "lost reply": faults.lose_reply,
}
PACK = "[0-9a-f]{32}$"
CHUNK_BYTES = 16 << 10


def range_of(exchange):
    first, last = map(int, exchange.seen.headers.get("range", "bytes=0-0").removeprefix("bytes=").split("-"))
    return range(first, last + 1)


def for_chunks(fault):
    """Spares the manifests and maps, which are small."""

    def serve(exchange):
        (fault if max(exchange.length, len(range_of(exchange))) >= CHUNK_BYTES else faults.no_fault)(exchange)

    return serve


def change(store):
    store["x"][::64] = store["x"][::64] + 1
    return contents(store)


def once_per_request(fault):
    """Fails every other try of each distinct request."""
    failed, lock = set(), threading.Lock()

    def serve(exchange):
        request = exchange.command, exchange.path, exchange.seen.headers.get("range")
        with lock:
            failed.symmetric_difference_update({request})
            fails = request in failed
        (fault if fails else faults.no_fault)(exchange)

    return serve


@pytest.mark.parametrize("name", PASSING)
def test_a_passing_fault_at_every_request_is_overcome(bucket, filled, name):
    bucket.proxy.inject(once_per_request(PASSING[name]))
    filled.push(bucket.url)
    assert bucket.pulled() == contents(filled)


@pytest.mark.parametrize("fault", [faults.stall, faults.stall_in_reply])
def test_a_stalled_request_is_tried_again(bucket, filled, fault):
    bucket.set(TSTORE_STALL_SECONDS=0.5)
    rules = [bucket.proxy.inject(fault, pattern, times=1) for pattern in ("^GET .*" + PACK, "^GET .*/HEAD$")]
    filled.push(bucket.url)
    assert contents_at(bucket.url) == contents(filled)
    assert [rule.hits for rule in rules] == [1, 1]


def test_a_slow_reply_that_keeps_moving_is_no_stall(bucket, filled):
    def trickle(exchange):
        status, headers, body = exchange.forward()
        exchange.reply(status, headers, body, sent=len(body) - 12)
        for byte in body[-12:]:
            exchange.proxy.closed.wait(0.1)
            exchange.wfile.write(bytes([byte]))

    filled.push(bucket.url)
    bucket.set(TSTORE_STALL_SECONDS=0.8, AWS_MAX_ATTEMPTS=1)
    rule = bucket.proxy.inject(trickle, PACK, times=1)
    assert contents_at(bucket.url) == contents(filled) and rule.hits == 1


@pytest.mark.parametrize(
    ("fault", "message"), [(PASSING["503"], "in 3 tries.*503 SlowDown"), (faults.stall, "in 3 tries.*timed out")]
)
def test_tries_are_bounded(bucket, fault, message):
    bucket.set(AWS_MAX_ATTEMPTS=3, TSTORE_STALL_SECONDS=0.3)
    bucket.proxy.inject(fault)
    with pytest.raises(tstore.IoError, match=message):
        tstore.open(bucket.url)
    assert len(bucket.proxy.requests) == 3


@pytest.mark.parametrize(("operation", "name"), [("push", "cut request"), ("push", "lost reply"), ("gc", "lost reply")])
def test_an_outage_from_any_request_on_damages_nothing(bucket, filled, operation, name):
    bucket.set(AWS_MAX_ATTEMPTS=1)
    filled.push(bucket.url)
    for good in range(100):
        before = contents(filled)
        after = change(filled)
        if operation == "gc":
            filled.push(bucket.url)
            before = after
        bucket.proxy.inject(faults.no_fault, times=good)
        outage = bucket.proxy.inject(PASSING[name])
        try:
            filled.push(bucket.url) if operation == "push" else tstore.gc(bucket.url, now=True)
            allowed = [after]
        except tstore.IoError as error:
            assert bucket.url in str(error) and outage.hits
            allowed = [before, after]
        bucket.proxy.clear()
        assert contents_at(bucket.url) in allowed
        filled.push(bucket.url)
        tstore.gc(bucket.url, now=True)
        assert contents_at(bucket.url) == after
        if not outage.hits:
            break
    assert 2 < good < 99


def test_a_pull_that_fails_leaves_the_store_as_it_was(bucket, filled):
    copy, before = bucket.new_path(), contents(filled)
    filled.push(bucket.url)
    tstore.pull(bucket.url, copy)
    after = change(filled)
    filled.push(bucket.url)
    bucket.set(AWS_MAX_ATTEMPTS=2)
    bucket.proxy.inject(for_chunks(faults.cut_reply))
    with pytest.raises(tstore.IoError, match="in 2 tries"):
        tstore.pull(bucket.url, copy)
    assert contents_at(copy) == before
    bucket.proxy.clear()
    tstore.pull(bucket.url, copy)
    assert contents_at(copy) == after


def test_a_body_damaged_on_its_way_up_is_sent_again_to_a_server_that_checks(bucket, filled):
    rule = bucket.proxy.inject(faults.damage_request(then=faults.check_crc32), "^PUT .*" + PACK, times=1)
    bucket.proxy.inject(faults.check_crc32, "^PUT")
    filled.push(bucket.url)
    assert rule.hits == 1 and bucket.pulled() == contents(filled)


def test_damage_that_a_server_does_not_check_for_is_found_on_reading(bucket, filled):
    bucket.set(AWS_REQUEST_CHECKSUM_CALCULATION="when_required")
    bucket.proxy.inject(for_chunks(faults.damage_request()), "^PUT")
    filled.push(bucket.url)
    assert not any("x-amz-checksum-crc32" in seen.headers for seen in bucket.proxy.requests)
    with pytest.raises(tstore.CorruptError):
        bucket.pulled()


def test_a_body_damaged_on_its_way_down_is_not_believed_or_cached(bucket, filled, tmp_path):
    def read(number):
        with tstore.open(bucket.url, cache_dir=tmp_path / f"cache{number}") as remote:
            return contents(remote)

    filled.push(bucket.url)
    bucket.proxy.clear()
    read("")
    count = len(bucket.proxy.requests)
    assert count > 3
    for good in range(count):
        bucket.proxy.inject(faults.no_fault, times=good)
        bucket.proxy.inject(faults.damage_reply)
        with pytest.raises(tstore.CorruptError):
            read(good)
        bucket.proxy.clear()
        assert read(good) == contents(filled)
    bucket.proxy.inject(for_chunks(faults.damage_reply))
    with pytest.raises(tstore.CorruptError):
        bucket.pulled()


def test_a_server_that_ignores_ranges_is_named(bucket, filled):
    filled.push(bucket.url)
    bucket.proxy.inject(faults.ignore_ranges)
    with pytest.raises(tstore.UnsupportedError, match="ignores range requests"), tstore.open(bucket.url) as remote:
        remote["x"][100]


def test_another_range_than_was_asked_for_is_refused(bucket, filled):
    def shift(exchange):
        exchange.seen.headers["range"] = f"bytes=0-{len(range_of(exchange)) - 1}"
        faults.no_fault(exchange)

    filled.push(bucket.url)
    web = bucket.new_proxy(public=True)
    web.inject(for_chunks(shift))
    with pytest.raises(tstore.IoError, match="we asked for bytes"), tstore.open(bucket.web_url(web)) as remote:
        remote["x"][100]


def test_a_server_that_ignores_conditions_is_not_written_to(bucket, filled):
    filled.push(bucket.url)
    before = contents(filled)
    change(filled)
    bucket.proxy.clear()
    bucket.proxy.inject(faults.ignore_conditions)
    for write in (filled.push, tstore.gc, lambda url: filled.push(url + "-new")):
        with pytest.raises(tstore.UnsupportedError, match="condition"):
            write(bucket.url)
    assert bucket.proxy.matching("^PUT .*/HEAD$") == [] and contents_at(bucket.url) == before


def test_keys_that_may_only_read(bucket, filled):
    bucket.proxy.inject(faults.error(403, "AccessDenied"), "^PUT")
    with pytest.raises(tstore.ReadOnlyError, match="AccessDenied"):
        filled.push(bucket.url)


@pytest.fixture
def with_garbage(bucket, filled):
    for _ in range(4):
        for name in filled:
            filled[name][...] = filled[name][...] + 1
        filled.push(bucket.url)
    return filled


def test_gc_follows_a_listing_through_its_pages_and_stays_in_its_prefix(bucket, with_garbage):
    neighbour = bucket.url + "-neighbour"
    with_garbage.push(neighbour)
    pages = bucket.proxy.inject(faults.pages_of(2), "list-type=2")
    tstore.gc(bucket.url, now=True)
    assert pages.hits > 2 and bucket.proxy.matching("continuation-token")
    assert sum(map(len, bucket.server.objects(bucket.prefix + "/").values())) < 1.5 * with_garbage["x"][...].nbytes
    assert contents_at(bucket.url) == contents_at(neighbour) == contents(with_garbage)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"<html>Please sign in</html>", "not an S3 listing"),
        (b"<ListBucketResult><IsTruncated>false</IsTruncated><Contents>", "not an S3 listing"),
        (b"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>", "no way to go on"),
        (b"<ListBucketResult><Contents><Key>a</Key><Size>1</Size></Contents></ListBucketResult>", "another prefix"),
    ],
)
def test_a_broken_listing_is_an_error(bucket, filled, body, message):
    filled.push(bucket.url)
    bucket.proxy.inject(lambda exchange: exchange.reply(200, {}, body), "list-type=2")
    with pytest.raises(tstore.Error, match=message):
        tstore.gc(bucket.url, now=True)
    assert contents_at(bucket.url) == contents(filled)


def test_a_redirect_from_s3_is_not_followed(bucket, filled):
    elsewhere = bucket.new_proxy()
    bucket.proxy.inject(faults.redirect(elsewhere.endpoint))
    with pytest.raises(tstore.IoError, match=r"307.*not followed"):
        filled.push(bucket.url)
    assert elsewhere.requests == []


def test_a_web_server_that_redirects_in_a_circle(bucket):
    bucket.proxy.inject(faults.redirect(bucket.proxy.endpoint))
    with pytest.raises(tstore.IoError, match="redirects"):
        tstore.open(bucket.web_url(bucket.proxy))


@pytest.mark.parametrize(
    "refusal",
    [
        faults.error(301, "PermanentRedirect", headers={"x-amz-bucket-region": "us-east-1"}),
        lambda exchange: exchange.reply(400, {}, b"<Error><Region>us-east-1</Region></Error>"),
    ],
)
def test_the_region_of_a_bucket_is_learnt(bucket, filled, refusal):
    filled.push(bucket.url)
    bucket.set(AWS_REGION="eu-west-1", AWS_MAX_ATTEMPTS=1)
    bucket.proxy.clear()
    bucket.proxy.inject(refusal, times=1)
    assert contents_at(bucket.url) == contents(filled)
    first, *rest = (seen.headers["authorization"].split("/")[2] for seen in bucket.proxy.requests)
    assert first == "eu-west-1" and set(rest) == {"us-east-1"}


IN_PYTHON = [sys.executable, "-c"]
INTERRUPTED = {
    "push": (lambda url, path: [*CLI, "push", path, url], "^PUT .*" + PACK),
    "pull": (lambda url, path: [*CLI, "pull", url, f"{path}.copy"], PACK),
    "open()": (lambda url, path: [*IN_PYTHON, f"import tstore; tstore.open('{url}')"], "/HEAD$"),
    "read": (lambda url, path: [*IN_PYTHON, f"import tstore; tstore.open('{url}')['x'][5]"], PACK),
    "push()": (lambda url, path: [*IN_PYTHON, f"import tstore; tstore.open('{path}', 'r+').push('{url}')"], PACK),
    "gc()": (lambda url, path: [*IN_PYTHON, f"import tstore; tstore.gc('{url}')"], "list-type"),
}


@pytest.mark.parametrize("name", INTERRUPTED)
def test_ctrl_c_ends_a_stalled_request(bucket, filled, name):
    command, pattern = INTERRUPTED[name]
    filled.push(bucket.url)
    before, is_stalled = contents(filled), threading.Event()
    change(filled)

    def stall(exchange):
        is_stalled.set()
        faults.stall(exchange)

    bucket.set(TSTORE_STALL_SECONDS=600)
    bucket.proxy.inject(for_chunks(stall) if pattern.endswith(PACK) else stall, pattern)
    with subprocess.Popen(
        command(bucket.url, filled.path), preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        try:
            assert is_stalled.wait(30)
            process.send_signal(signal.SIGINT)
            assert process.wait(10) in (-signal.SIGINT, 128 + signal.SIGINT)
        finally:
            process.kill()
    bucket.proxy.clear()
    assert contents_at(bucket.url) == before
