"""The messages for a request that is not a step, such as one for a summary."""

from dsh_core import Message, Request
from dsh_longtask_guard.context_size.parts import images_in, with_parts
from dsh_longtask_guard.context_size.request_cache import RequestCache
from dsh_longtask_guard.context_size.rows import Row
from dsh_longtask_guard.context_size.stub_text import IMAGE_NOTE
from dsh_longtask_guard.context_size.stubs import THINKING
from dsh_longtask_guard.context_size.thinking import without_thinking


def as_earlier_steps(cache: RequestCache, request: Request) -> tuple[Message, ...]:
    """With the edits that the steps had and no new ones, so that it finds them in the cache.

    With a size limit it gets the newest originals that fit, since they make a better summary. A
    reference then points to the same text as before, or to its original.
    """
    cache.follow(request.messages)
    messages = list(cache.shown)
    if request.size_limit is None:
        return tuple(messages)
    size = cache.totals(len(messages)).shown_chars
    for position in reversed(range(len(messages))):
        whole = _with_whole_text(cache, cache.rows[position])
        size += whole.size - messages[position].size
        if size > request.size_limit:
            break
        messages[position] = whole
    return tuple(messages)


def _with_whole_text(cache: RequestCache, row: Row) -> Message:
    """Images and thinking that were left out stay out, since the provider would refuse them."""
    gone = images_in(row.message).keys() - row.images.keys()
    whole = with_parts(row.message, dict.fromkeys(gone, IMAGE_NOTE))
    return without_thinking(whole) if cache.stubs.is_left_out(whole, THINKING) else whole
