"""Answers a refusal for size: works out the limit, makes room, and asks again."""

import re
from dataclasses import replace

from dsh_core import ProviderError, Request, Retry
from dsh_longtask_guard.context_size.batch import Batch, carry_out
from dsh_longtask_guard.context_size.binding import bound_until
from dsh_longtask_guard.context_size.making_room import make_room
from dsh_longtask_guard.context_size.measures import Limit, Weight
from dsh_longtask_guard.context_size.parts import images_in
from dsh_longtask_guard.context_size.request_cache import request_cache
from dsh_longtask_guard.context_size.weights import tools_weight, weight_of
from dsh_longtask_guard.context_size.window import facts_for
from dsh_longtask_guard.state import GuardContext, RouteFacts
from dsh_longtask_guard.texts import READ_TOOL

_BLIND_SHARE = 0.6
"""What is tried of a refused size, when nothing says by how much it was too large."""
_LARGEST_ESTIMATE = 0.85
"""A refused request must shrink, even if its estimated tokens are within the stated limit."""
_STEPS_OF_A_GUESS = 24
"""Such a guess may be far too low, so it expires. Each further refusal doubles its life."""
_PAYLOAD_TOO_LARGE = 413
_ABOUT_IMAGES = re.compile(r"(?i)image|media")
_ABOUT_COUNT = re.compile(r"(?i)too (?:many|much)|number of|\d+ images|many-image")
_ABOUT_PIXELS = re.compile(r"(?i)\bimage.{0,200}(?:dimension|pixel|resolution)")
_ABOUT_BYTES = re.compile(r"(?i)byte|payload|entity|body|message size")
_MEGABYTES = re.compile(r"(?i)(\d{1,4}) ?Mi?B")
_SMALLEST_IMAGE_DATA = 1000
"""A smaller image block holds only a link, which says nothing of the image's size."""


def answer_refusal(ctx: GuardContext, request: Request, error: ProviderError) -> Retry | None:
    if error.kind != "size" or request.purpose != "step":
        return None
    if _ABOUT_PIXELS.search(error.message) and not _ABOUT_COUNT.search(error.message):
        return _retry_without_new_images(ctx, request)
    facts = facts_for(ctx, request.route)
    facts.trial = _limit_after(error, request, facts)
    if error.limit or _ABOUT_IMAGES.search(error.message):
        facts.guessed_for = None
    else:
        facts.guessed_for = _STEPS_OF_A_GUESS << facts.refusals
        facts.refusals += 1
    if not request.offers(READ_TOOL):
        return None  # The host may now hand the request to plugins, and then the limit applies.
    cache = request_cache(ctx)
    before = cache.weight
    make_room(ctx, cache, request)
    if cache.weight.bytes < before.bytes or cache.weight.images < before.images:
        return Retry()
    facts.trial = None
    return None


def _retry_without_new_images(ctx: GuardContext, request: Request) -> Retry | None:
    """Bytes say nothing of pixels, so no limit is learnt. The older images have been taken."""
    if not request.offers(READ_TOOL):
        return None
    cache = request_cache(ctx)
    unseen = range(cache.first_unseen, len(cache.rows))
    images = [(at, key) for at in unseen if cache.messages[at].id for key in cache.rows[at].images]
    batch = Batch(images=images, forced=True)
    is_done = carry_out(ctx, cache, batch, bound_until(ctx, cache, request.route))
    return Retry() if is_done else None


def _limit_after(error: ProviderError, request: Request, facts: RouteFacts) -> Limit:
    """What the route seems to take, given that it refused `request`."""
    known = facts.trial or facts.limit
    refused = sum(map(weight_of, request.messages), tools_weight(request.tools))
    if error.limit:
        return replace(known, chars=int(refused.chars * _share_that_fits(error, refused, facts)))
    if refused.images and _ABOUT_IMAGES.search(error.message):
        return _image_limit(error, request, known)
    if error.status == _PAYLOAD_TOO_LARGE or _ABOUT_BYTES.search(error.message):
        return replace(known, bytes=_below(refused.bytes, facts.largest.bytes))
    return replace(known, chars=_below(refused.chars, facts.largest.chars))


def _share_that_fits(error: ProviderError, refused: Weight, facts: RouteFacts) -> float:
    limit = error.limit or 0
    if error.requested and error.requested > limit:
        return limit / error.requested
    return min(limit * facts.chars_per_token / refused.chars, _LARGEST_ESTIMATE)


def _below(refused: int, largest_taken: int) -> int:
    guess = int(refused * _BLIND_SHARE)
    return max(guess, largest_taken) if largest_taken < refused else guess


def _image_limit(error: ProviderError, request: Request, known: Limit) -> Limit:
    sizes = [size for message in request.messages for size in images_in(message).values()]
    if _ABOUT_COUNT.search(error.message) or max(sizes) < _SMALLEST_IMAGE_DATA:
        return replace(known, images=len(sizes) - 1 if known.images is None else len(sizes) // 2)
    most = max(sizes) - 1
    if stated := _MEGABYTES.search(error.message):
        most = min(most, int(stated[1]) << 20)
    return replace(known, bytes_per_image=most)
