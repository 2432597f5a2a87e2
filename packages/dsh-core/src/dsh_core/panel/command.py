"""DSH's `/dsh-plugins` command. Its output is logged, so it holds no address or token."""

import re

from dsh_core.api.words import Words
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import dump_json
from dsh_core.model.text import clip
from dsh_core.panel.settings import Scope, active_rules, fields_of, reset_settings
from dsh_core.runtime.host import Host
from dsh_core.runtime.plugins.discovery import CORE
from dsh_core.runtime.settings.values import display_key, find_name

_ACTIVE = Words("Rules active in this session: {count}", "本会话生效的规则：{count} 条")
_RESET = Words("Reset. ", "已恢复。")
_USAGE = Words(
    "/dsh-plugins PLUGIN shows all its settings. KEY=VALUE changes one; reset [KEY] undoes it.",
    "/dsh-plugins 插件名 显示其全部设置；KEY=VALUE 修改；reset [KEY] 恢复。",
)
_NEXT_ASSIGNMENT = re.compile(r"\s(?=[\w.-]+=)")
_VALUE_CHARS = 200


def run_command(host: Host, session: str, text: str) -> str:
    scope = Scope(session)
    verb, rest = [*text.split(None, 1), "", ""][:2]
    rest = rest.strip()
    if verb.lower() == "reset":
        reset_settings(host, scope, _full_name(host, rest) if rest else None)
        return _RESET.say(scope.resolve(host).language) + _overview(host, scope)
    if verb.lower() not in ("set", "show"):
        rest = text.strip()
    if not rest:
        return _overview(host, scope)
    if "=" not in rest:
        name, value = [*rest.split(None, 1), ""][:2]
        if not value:
            return "\n".join(_lines(host, scope, [_full_name(host, name)]))
        rest = f"{name}={value}"
    pairs = (piece.partition("=") for piece in _NEXT_ASSIGNMENT.split(rest))
    texts = {_full_name(host, name.strip()): value.strip() for name, _, value in pairs}
    host.settings.save_all(scope.name, host.settings.parse([f"{n}={v}" for n, v in texts.items()]))
    return "\n".join(_lines(host, scope, list(texts)))


def _full_name(host: Host, written: str) -> str:
    """A namespace or `NAMESPACE.KEY`. A key that only one plugin has needs no namespace."""
    models = host.settings.models
    if namespace := find_name(written, models):
        return namespace
    owners = [name for name, model in models.items() if find_name(written, model.model_fields)]
    owners = [name for name in owners if name != CORE] or owners  # Core has `models` too.
    if len(owners) > 1:
        raise InputError(f"write one of: {', '.join(f'{name}.{written}' for name in owners)}")
    namespace, field = host.settings.locate(f"{owners[0]}.{written}" if owners else written)
    return f"{namespace}.{display_key(field)}"


def _overview(host: Host, scope: Scope) -> str:
    resolved = scope.resolve(host)
    heading = _ACTIVE.say(resolved.language, count=active_rules(resolved))
    return "\n".join([heading, *_lines(host, scope, []), _USAGE.say(resolved.language)])


def _lines(host: Host, scope: Scope, names: list[str]) -> list[str]:
    """The named settings, or else the rules and whatever is not at its default."""
    resolved, lines = scope.resolve(host), []
    for namespace in host.settings.models:
        for field in fields_of(host, resolved, namespace).values():
            name = f"{namespace}.{field['key']}"
            notable = field["rule"] or field["origin"] != "default"
            if {name, namespace} & set(names) if names else notable:
                value = clip(dump_json(field["value"]).decode(), _VALUE_CHARS)
                origin = field["origin"].replace(scope.name, "session")
                lines.append(f"{name} = {value}  ({origin})")
    return lines
