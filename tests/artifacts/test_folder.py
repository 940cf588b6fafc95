import hashlib
import io
from concurrent.futures import ThreadPoolExecutor

import pytest
from waybill.artifacts.base import MissingArtifact
from waybill.artifacts.folder import ArtifactFolder
from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_INLINE_BYTES
from waybill.contracts.values import value_hash


@pytest.fixture
def folder(tmp_path):
    return ArtifactFolder(tmp_path / "not yet" / "artifacts")


@pytest.mark.parametrize("content", [b"", b"\xff\x00", bytes(range(256)) * 5000], ids=["empty", "binary", "large"])
def test_bytes_come_back_by_their_hash(folder, tmp_path, content):
    sha256 = hashlib.sha256(content).hexdigest()
    assert folder.put(io.BytesIO(content)) == {"sha256": sha256, "size": len(content)}
    folder.copy_to(sha256, tmp_path / "new" / "copy")
    assert (tmp_path / "new" / "copy").read_bytes() == content


def test_writers_of_the_same_bytes_leave_one_file(folder):
    with ThreadPoolExecutor(8) as pool:
        names = set(pool.map(lambda _: folder.put(io.BytesIO(b"same"))["sha256"], range(16)))
    assert [path.name for path in folder.root.glob("[!.]*")] == list(names)


def test_a_failed_write_leaves_nothing(folder):
    class Failing(io.BytesIO):
        def read(self, size=-1):
            if self.tell():
                raise OSError("the source broke")
            return super().read(size)

    with pytest.raises(OSError, match="the source broke"):
        folder.put(Failing(b"half"))
    assert list(folder.root.iterdir()) == []


def test_a_missing_artifact_is_named(folder):
    with pytest.raises(MissingArtifact, match=f"{'a' * 64} is not in"):
        folder.load({"sha256": "a" * 64, "size": 1})


def test_damage_is_noticed_and_mended_by_the_next_write(folder):
    reference = folder.keep("value", by_reference=True)
    (folder.root / reference["sha256"]).write_bytes(b'"other"')
    with pytest.raises(MissingArtifact, match="damaged"):
        folder.load(reference)
    folder.keep("value", by_reference=True)
    assert folder.load(reference) == "value"


@pytest.mark.parametrize("content", [b"words", b"\xff", b"NaN", b""])
def test_a_file_that_is_not_json_is_no_value(folder, content):
    with pytest.raises(StepError, match="not a JSON value"):
        folder.load(folder.put(io.BytesIO(content)))


def test_a_value_is_inline_up_to_the_limit(folder):
    fits = "x" * (MAX_INLINE_BYTES - len('""'))
    assert folder.keep(fits) == {"data": fits}
    assert folder.keep(fits + "x")["size"] == MAX_INLINE_BYTES + 1


@pytest.mark.parametrize("data", [None, "é\0\x7f\u2028😀", 2**70, 0.1, 1e-5, 1e-7, 1e16, 1e22, {"b": [1.0], "a": {}}])
def test_a_value_and_its_hash_are_the_same_inline_and_by_reference(folder, data):
    inline, reference = folder.keep(data), folder.keep(data, by_reference=True)
    assert folder.load(inline) == folder.load(reference) == data
    assert value_hash(inline) == value_hash(reference)
