"""Names the plugin that hung or crashed an earlier child, from the stack that it left."""

import os
import re
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import PurePath

from dsh_core.engine import ENTRY_POINT_GROUP

_STACK = "(most recent call first):"
_SERVING = re.compile(r'bridge.process\.py", line \d+ in respond')
_FRAME = re.compile(r'^  File "(.+)", line (\d+) in (.+?)\r?$', re.MULTILINE)


def blame(stderr: str) -> tuple[str, str] | None:
    """A plugin and the place in it. Nothing is imported, as the import may be what hangs."""
    # faulthandler prints the oldest thread last. A plugin's own threads hold up no call.
    stacks = stderr.split(_STACK)[:0:-1]
    stack = "".join(stacks[:1] + [stack for stack in stacks[1:] if _SERVING.search(stack)])
    points = entry_points(group=ENTRY_POINT_GROUP) if stacks else ()
    homes = [(point.name, *home) for point in points for home in _homes(point)]
    for file, line, function in _FRAME.findall(stack):
        path = PurePath(file).with_suffix("")
        # Plugins may share a top-level package. Then the nearest entry module decides.
        owners = [
            (len(os.path.commonpath([path, module])), name)
            for name, root, module in homes
            if path.is_relative_to(root)
        ]
        if owners:
            return max(owners)[1], f"{function} ({file}, line {line})"
    return None


def _homes(point: EntryPoint) -> list[tuple[PurePath, PurePath]]:
    """Where the plugin's top-level package is, and its entry module, as faulthandler spells it."""
    top, *rest = point.module.split(".")
    if top == "dsh_core" or (spec := find_spec(top)) is None:
        return []
    places = spec.submodule_search_locations or [str(spec.origin).removesuffix(".py")]
    roots = [PurePath(place.encode("ascii", "backslashreplace").decode()) for place in places]
    return [(root, root.joinpath(*rest)) for root in roots]
