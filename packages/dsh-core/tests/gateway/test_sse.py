import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_core.formats.sse import EventReader
from dsh_core.model.errors import InputError

PIECES = [
    b"data: ",
    b"data:",
    b"event: e\n",
    b"data",
    b"\n",
    b"\n\n",
    b"\r",
    b"\r\n",
    b":",
    b" ",
    b"x",
    b"\xe2\x80\xa8",
    b"\x0b",
]


def by_the_standard(stream):
    found, values = [], []
    for line in [*re.split(rb"\r\n|\n|\r", stream), b""]:
        name, _, value = line.partition(b":")
        if not line:
            found.append(b"\n".join(values))
            values = []
        elif name == b"data":
            values.append(value.removeprefix(b" "))
    return [data for data in found if data]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map(b"".join)))
def test_any_cut_gives_the_standards_events_and_loses_no_byte(reads):
    reader, stream = EventReader(), b"".join(reads)
    events = [event for data in reads for event in reader.feed(data)] + reader.close()
    assert [event.data for event in events if event.data] == by_the_standard(stream)
    assert b"".join(event.raw for event in events).rstrip() == stream.rstrip()


def test_a_byte_order_mark_is_skipped():
    assert EventReader().feed(b"\xef\xbb\xbfdata: 1\n\n")[0].data == b"1"


def test_an_endless_event_is_refused_after_the_good_ones():
    reader = EventReader(limit=100)
    assert [event.data for event in reader.feed(b"data: 1\n\ndata: " + b"x" * 200)] == [b"1"]
    with pytest.raises(InputError, match="limit of 100 bytes"):
        reader.feed(b"x")
