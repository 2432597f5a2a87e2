"""DSH's `/dsh-plugins` command. Its output is logged, so it holds no address or token."""

import re

from dsh_core.api.words import Words
from dsh_core.model.errors import InputError
from dsh_core.model.jsonio import dump_json
from dsh_core.model.phrase import Phrase
from dsh_core.model.text import clip
from dsh_core.panel.settings import Scope, active_rules, fields_of, reset_settings
from dsh_core.runtime.host import Host
from dsh_core.runtime.plugins.discovery import CORE
from dsh_core.runtime.settings.spelling import find_name, plain_value
from dsh_core.runtime.settings.values import display_key

_ACTIVE = Words("Rules active in this session: {count}", "本会话生效的规则：{count} 条")
_RESET = Words("Reset. ", "已恢复。")
_SEE_HELP = Words("/dsh-plugins help shows what you can type.", "/dsh-plugins help 显示用法。")
_HELP = Words(
    "/dsh-plugins: the rules, and every value that is set\n"
    "/dsh-plugins PLUGIN: all its settings\n"
    "/dsh-plugins PLUGIN=off: switch it off in this session\n"
    "/dsh-plugins [PLUGIN] KEY=VALUE …: change settings in this session\n"
    "/dsh-plugins reset [PLUGIN] [KEY]: undo this session's changes\n"
    "Plugins: {plugins}",
    "/dsh-plugins：显示规则和所有已设置的值\n"
    "/dsh-plugins 插件名：显示其全部设置\n"
    "/dsh-plugins 插件名=off：在本会话中关闭它\n"
    "/dsh-plugins [插件名] 键=值 …：修改本会话的设置\n"
    "/dsh-plugins reset [插件名] [键]：撤销本会话的修改\n"
    "插件：{plugins}",
)
_AMBIGUOUS = Words("write one of: {names}", "请写成其中之一：{names}")
_ORIGINS = {
    "default": Words("default", "默认"),
    "saved": Words("saved for everyone", "全局设置"),
    "environment": Words("environment", "环境变量"),
    "this run": Words("this run", "本次运行"),
    "provider": Words("provider {id}", "供应商 {id}"),
    "parent": Words("parent session", "父会话"),
    "session": Words("session", "本会话"),
}
_QUOTED = r"\"[^\"]*\"|'[^']*'|“[^”]*”"
# A value runs up to the next key, so only one that holds ` KEY=` needs quotation marks.
_ASSIGNMENT = re.compile(
    rf"\s*([\w.-]+)\s*[=＝](?:\s*({_QUOTED})(?!\S)|(.*?)(?=\s[\w.-]+\s*[=＝]|\Z))", re.DOTALL
)
_VALUE_CHARS = 200


def run_command(host: Host, scope: Scope, text: str) -> str:
    verb, rest = _first_word(text)
    match verb.lower():
        case "help" | "--help" | "-h" | "?" | "？" | "帮助":
            plugins = ", ".join(plugin.name for plugin in host.plugins)
            return _HELP.say(scope.resolve(host).language, plugins=plugins)
        case "reset" | "unset" | "恢复":
            everything = rest.lower() in ("", "all", "全部")
            name = None if everything else _full_name(host, ".".join(rest.split()))
            reset_settings(host, scope, name)
            return _RESET.say(scope.resolve(host).language) + _overview(host, scope)
        case "set" | "show":
            text = rest
    if not text.strip():
        return _overview(host, scope)
    prefix, text = _plugin_prefix(host, text.strip())
    if not _ASSIGNMENT.match(text):
        name, value = _first_word(text)
        if not value:
            return "\n".join(_lines(host, scope, [_full_name(host, name, prefix)]))
        _full_name(host, name, prefix)  # Refuses a word that is no name.
        text = f"{name}={value}"
    return "\n".join(_lines(host, scope, _save(host, scope, text, prefix)))


def refusal(host: Host, scope: Scope, error: InputError) -> str:
    return Phrase.join([error.phrase, _SEE_HELP.fill()], "\n", "\n").say(
        scope.resolve(host).language
    )


def _first_word(text: str) -> tuple[str, str]:
    word, rest = [*text.split(None, 1), "", ""][:2]
    return word, rest.strip()


def _plugin_prefix(host: Host, text: str) -> tuple[str, str]:
    """Splits `PLUGIN KEY…` in two. In `PLUGIN off` the plugin is itself what is set."""
    word, rest = _first_word(text)
    namespace = find_name(word, host.settings.models)
    if namespace is None or not rest or rest.startswith(("=", "＝")):
        return "", text
    is_switch = plain_value(rest) in ("true", "false", "on", "off", "yes", "no")
    return ("", text) if is_switch else (f"{namespace}.", rest)


def _save(host: Host, scope: Scope, text: str, prefix: str) -> list[str]:
    """Saves all of the assignments or none, and returns the names that they set."""
    values, at = {}, 0
    while found := _ASSIGNMENT.match(text, at):
        written, quoted, bare = found.groups()
        name = _full_name(host, written, prefix)
        name = f"{name}.enabled" if name in host.settings.models else name
        values[name] = quoted[1:-1] if quoted else bare.strip()
        at = found.end()
    assignments = [f"{name}={value}" for name, value in values.items()]
    stray = text[at:].split()  # `parse` refuses these.
    host.settings.save_all(scope.name, host.settings.parse(assignments + stray[:1]))
    return list(values)


def _full_name(host: Host, written: str, prefix: str = "") -> str:
    """A namespace or `NAMESPACE.KEY`. A key that only one plugin has needs no namespace."""
    models = host.settings.models
    if namespace := find_name(written, models):
        return namespace
    written = written if "." in written else prefix + written
    owners = [name for name, model in models.items() if find_name(written, model.model_fields)]
    owners = [name for name in owners if name != CORE] or owners  # Core has `models` too.
    if len(owners) > 1:
        raise InputError(_AMBIGUOUS.fill(names=", ".join(f"{name}.{written}" for name in owners)))
    namespace, field = host.settings.locate(f"{owners[0]}.{written}" if owners else written)
    return f"{namespace}.{display_key(field)}"


def _overview(host: Host, scope: Scope) -> str:
    resolved = scope.resolve(host)
    heading = _ACTIVE.say(resolved.language, count=active_rules(resolved, scope))
    return "\n".join([heading, *_lines(host, scope, []), _SEE_HELP.say(resolved.language)])


def _lines(host: Host, scope: Scope, names: list[str]) -> list[str]:
    """The named settings, or else the rules and whatever is not at its default."""
    resolved, lines = scope.resolve(host), []
    for namespace in host.settings.models:
        for field in fields_of(host, resolved, namespace).values():
            name = f"{namespace}.{field['key']}"
            notable = field["rule"] or field["origin"] != "default"
            if {name, namespace} & set(names) if names else notable:
                value = clip(dump_json(field["value"]).decode(), _VALUE_CHARS)
                kind, _, id_ = field["origin"].partition(":")
                origin = _ORIGINS.get(kind, Words(kind)).say(resolved.language, id=id_)
                lines.append(f"{name} = {value}  ({origin})")
    return lines
