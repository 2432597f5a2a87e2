"""The plugin's settings, and what `doctor` says about them."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import Annotated

from dsh_core import About, Route, RoutePattern, Settings, Words


class SummarySettings(Settings):
    models: Annotated[
        tuple[RoutePattern, ...],
        About(
            Words("Models", "模型"),
            Words(
                "The routes to act on, each a provider and a model. Both must match; "
                "`*` matches any text. While the list is empty the plugin does nothing.",
                "要处理的路由，每项含 provider 和 model，两者都须匹配；"
                "`*` 可匹配任意文本。列表为空时插件不做任何事。",
            ),
            selects=True,
        ),
    ] = ()
    warmup: Annotated[
        bool,
        About(
            Words("Warm up first", "先预热"),
            Words(
                "Ask for notes only once the route has completed a tool call in the last "
                "30 minutes. If off, they are asked for from the first step.",
                "路由在最近 30 分钟内完成过工具步骤后才要求摘要。关闭后从第一步起就要求。",
            ),
        ),
    ] = True
    hide_tool_step_text: Annotated[
        bool,
        About(
            Words("Hide the text of tool steps", "隐藏工具步骤的文字"),
            Words(
                "Remove all text from a reply that calls a tool, not only the note. "
                "Answers then appear when they are complete instead of streaming.",
                "删除调用工具的回复中的全部文字，而不只是摘要。"
                "开启后，最终答复会在写完时一次显示，不再流式输出。",
            ),
        ),
    ] = False

    def selects(self, route: Route) -> bool:
        return any(pattern.matches(route) for pattern in self.models)


def unmatched_entries(settings: SummarySettings, seen: Sequence[Route]) -> Iterator[str]:
    """A misspelt route is no error, so it would otherwise just do nothing."""
    for pattern in settings.models:
        if not any(map(pattern.matches, seen)):
            entry = f"{pattern.provider}/{pattern.model}"
            nearest = get_close_matches(entry, list(map(str, seen)), n=1, cutoff=0)
            hint = f"the nearest is {nearest[0]}" if nearest else "no session has run yet"
            yield f"models: {entry} matches no route seen; {hint}"
