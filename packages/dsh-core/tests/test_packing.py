import hashlib

import pytest

from dsh_core.model.zstd import zstd
from dsh_core.storage import packing
from dsh_core.storage.packing import packed, unpacked

EVENT = (
    b'{"type":"tool/call","seq":103,"time":1798912178093,'
    b'"data":{"turn":1,"step":20,"callId":"call_Xq9","name":"read"}}'
)


@pytest.mark.parametrize("body", [b"", b"{}", b'"a path"', EVENT, EVENT * 50_000], ids=len)
def test_a_row_comes_back(body):
    assert unpacked(packed(body)) == body


def test_a_short_row_shrinks():
    assert len(packed(EVENT)) < 0.75 * len(EVENT)


def test_rows_of_earlier_releases_are_read():
    assert unpacked(EVENT) == EVENT
    assert unpacked(zstd.compress(EVENT * 9, 1)) == EVENT * 9


def test_a_cut_row_is_refused():
    with pytest.raises(ValueError, match="ended before"):
        unpacked(packed(EVENT)[:-3])


def test_the_dictionary_never_changes():
    assert hashlib.sha256(packing._COMMON_WORDS).hexdigest()[:16] == "7d28fa6f53d76679"
