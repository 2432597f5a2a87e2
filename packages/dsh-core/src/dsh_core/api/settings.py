"""How a plugin declares its settings. The command line, panel and manual are made from this."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import BaseModel, ConfigDict

from dsh_core.api.words import Words
from dsh_core.model.requests import Route


@dataclass(frozen=True)
class About:
    """Describes a field: `size: Annotated[int, About(Words("Size", "大小"))] = 3`."""

    label: Words
    help: Words | None = None
    parent: str | None = None
    """A field that must be on for this one to matter."""
    rule: bool = False
    """A top-level switch, counted by the badge in DSH's composer while it is not false."""
    per_provider: bool = False
    """Also shown in each provider's card."""
    selects: bool = False
    """The plugin does nothing while this list is empty, or on a route that it does not match."""


class Settings(BaseModel):
    """Base of a plugin's settings. Give every field a default and no alias.

    Users may write a key in camelCase or snake_case.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    enabled: Annotated[
        bool,
        About(
            Words("Enabled", "启用"),
            Words("Off, none of the plugin's hooks run.", "关闭后不运行该插件的任何钩子。"),
        ),
    ] = True


class RoutePattern(BaseModel):
    """A provider and a model, where `*` matches any text.

    The panel shows a `tuple[RoutePattern, ...]` field as a list of routes to tick.
    """

    model_config = ConfigDict(frozen=True, defer_build=True, coerce_numbers_to_str=True)

    provider: str
    model: str

    def matches(self, route: Route) -> bool:
        """Whether both the provider and the model match."""
        return _matches(route.provider, self.provider) and _matches(route.model, self.model)


def _matches(name: str, pattern: str) -> bool:
    # Model ids hold brackets and question marks of their own, as in `sonnet[1m]`.
    return fnmatchcase(name, pattern.replace("[", "[[]").replace("?", "[?]"))
