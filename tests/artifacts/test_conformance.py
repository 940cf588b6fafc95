"""What both back ends do alike, and then what only a bucket must."""

import hashlib
import io
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import pytest
from waybill.artifacts.base import MissingArtifact
from waybill.artifacts.bucket import ArtifactBucket
from waybill.artifacts.folder import ArtifactFolder
from waybill.contracts.errors import Refused, StepError, Unavailable
from waybill.contracts.limits import MAX_INLINE_BYTES
from waybill.contracts.values import value_hash

from tests.servers import Proxy


@pytest.fixture(params=["folder", "bucket"])
def whole(request, tmp_path):
    if request.param == "folder":
        return ArtifactFolder(tmp_path / "not yet" / "artifacts")
    return ArtifactBucket(request.getfixturevalue("s3").start().new_prefix(), tmp_path)


@pytest.fixture
def store(whole):
    return whole.of_project("one")


def names(store):
    return [each.sha256 for each in store.listing()]


def overwrite(store, sha256, content):
    if isinstance(store, ArtifactFolder):
        (store.root / sha256).write_bytes(content)
    else:
        store._store.put(store._prefix + sha256, content)


@pytest.mark.parametrize("content", [b"", b"\xff\x00", bytes(range(256)) * 5000], ids=["empty", "binary", "large"])
def test_bytes_come_back_by_their_hash(store, tmp_path, content):
    sha256 = hashlib.sha256(content).hexdigest()
    assert store.put(io.BytesIO(content)) == {"sha256": sha256, "size": len(content)}
    store.copy_to(sha256, tmp_path / "new" / "copy")
    assert (tmp_path / "new" / "copy").read_bytes() == content


def test_signatures_are_kept_apart_from_artifacts(whole, store):
    assert whole.signatures() == set()
    for name in ("a", "b", "a"):
        whole.sign(name)
    assert whole.signatures() == {"a", "b"} and names(whole) == names(store) == []


def test_writers_of_the_same_bytes_leave_one_file(store):
    with ThreadPoolExecutor(8) as pool:
        written = set(pool.map(lambda _: store.put(io.BytesIO(b"same"))["sha256"], range(16)))
    assert names(store) == list(written)


def test_a_failed_write_leaves_nothing(store):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            if self.tell():
                raise OSError("the source broke")
            return super().read(size)

    with pytest.raises(OSError, match="the source broke"):
        store.put(Failing(b"half"))
    assert names(store) == []


def test_a_missing_artifact_is_named(store):
    with pytest.raises(MissingArtifact, match=f"{'a' * 64} is not in"):
        store.load({"sha256": "a" * 64, "size": 1})


def test_damage_is_noticed_and_mended_by_the_next_write(store):
    reference = store.keep("value", by_reference=True)
    overwrite(store, reference["sha256"], b'"other"')
    with pytest.raises(MissingArtifact, match="damaged"):
        store.load(reference)
    store.keep("value", by_reference=True)
    assert store.load(reference) == "value"


@pytest.mark.parametrize("content", [b"words", b"\xff", b"NaN", b""])
def test_a_file_that_is_not_json_is_no_value(store, content):
    with pytest.raises(StepError, match="not a JSON value"):
        store.load(store.put(io.BytesIO(content)))


def test_a_value_is_inline_up_to_the_limit(store):
    fits = "x" * (MAX_INLINE_BYTES - len('""'))
    assert store.keep(fits) == {"data": fits}
    assert store.keep(fits + "x")["size"] == MAX_INLINE_BYTES + 1


@pytest.mark.parametrize("data", [None, "é\0\x7f\u2028😀", 2**70, 0.1, 1e-5, 1e-7, 1e16, 1e22, {"b": [1.0], "a": {}}])
def test_a_value_and_its_hash_are_the_same_inline_and_by_reference(store, data):
    inline, reference = store.keep(data), store.keep(data, by_reference=True)
    assert store.load(inline) == store.load(reference) == data
    assert value_hash(inline) == value_hash(reference)


def test_projects_share_nothing(whole, store):
    name, other = store.put(io.BytesIO(b"mine"))["sha256"], whole.of_project("on")
    assert (store.touch(name), other.touch(name), names(other)) == (4, None, [])
    assert not other.remove(name, time.time() + 5)
    with pytest.raises(MissingArtifact):
        other.open(name)
    assert b"".join(store.chunks(name)) == b"mine"


def test_only_what_has_not_been_used_since_is_removed(store):
    idle, touched, written = (store.put(io.BytesIO(each))["sha256"] for each in (b"idle", b"touched", b"written"))
    time.sleep(1.1 if isinstance(store, ArtifactBucket) else 0.05)  # the grain of its clock
    since = time.time() - 0.02
    store.touch(touched)
    store.put(io.BytesIO(b"written"))
    assert [store.remove(name, since) for name in (idle, idle, touched, written)] == [True, False, False, False]
    store.remove_leftovers(time.time())
    assert sorted(names(store)) == sorted([touched, written])


def test_a_large_file_is_streamed(store, tmp_path):
    with (tmp_path / "large").open("w+b") as file:
        file.truncate(48 * 1024**2)
        tracemalloc.start()
        try:
            reference = store.put(file)
            store.copy_to(reference["sha256"], tmp_path / "copy")
            _, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert (tmp_path / "copy").stat().st_size == reference["size"] == 48 * 1024**2
    assert peak < 24 * 1024**2


def test_a_write_that_meets_a_removal_in_a_bucket_is_not_lost(s3, tmp_path, monkeypatch):
    url = s3.start().new_prefix()
    pruner, writer = ArtifactBucket(url, tmp_path), ArtifactBucket(url, tmp_path)
    name, delete, writes = writer.put(io.BytesIO(b"wanted again"))["sha256"], pruner._delete, []
    with ThreadPoolExecutor(1) as thread:

        def write_first(key):
            if key == name:  # the removal has made up its mind
                writes.append(thread.submit(writer.put, io.BytesIO(b"wanted again")))
                with pytest.raises(TimeoutError):
                    writes[0].result(0.3)
            delete(key)

        monkeypatch.setattr(pruner, "_delete", write_first)
        assert pruner.remove(name, time.time() + 5)
    assert writes[0].result()["size"] == writer.touch(name) == 12


def test_a_bucket_takes_its_address_and_login_from_the_url_alone(s3, tmp_path, monkeypatch):
    with Proxy(s3.start().new_prefix()) as proxy, Proxy(s3.url) as closed:
        closed.refuse(True)
        for variable in ("AWS_ENDPOINT", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_METADATA_ENDPOINT"):
            monkeypatch.setenv(variable, f"http://127.0.0.1:{closed.port}")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "another")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "login")
        bucket = ArtifactBucket(proxy.url, tmp_path)
        name = bucket.put(io.BytesIO(b"content"))["sha256"]

        with pytest.raises(Unavailable, match="s3://data/") as refused:
            ArtifactBucket(proxy.url.replace("waybill:", "waybill:wrong"), tmp_path).sign("fleet")
        proxy.refuse(True)
        proxy.cut()
        with pytest.raises(Unavailable) as away:  # and not missing, which would fail a step
            bucket.open(name)
    assert s3.secret[:16] not in f"{refused.value}{away.value}"


@pytest.mark.parametrize(
    "url",
    ["s3://bucket", "http://127.0.0.1/bucket", "http://id:hidden@127.0.0.1", "http://id:hidden/x@127.0.0.1/bucket"],
)
def test_a_bucket_with_no_login_or_name_is_refused(url, tmp_path):
    with pytest.raises(Refused, match="must look like") as refused:
        ArtifactBucket(url, tmp_path)
    assert "hidden" not in str(refused.value)
