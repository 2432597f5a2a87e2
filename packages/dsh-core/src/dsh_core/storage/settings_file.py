"""Reads the YAML that people write."""

from typing import Any

from dsh_core.api.words import Words
from dsh_core.model.errors import InputError

SETTINGS_NAME = "settings.yaml"
MAX_YAML_NODES = 100_000
COMPUTED = object()
"""With `dsh_tags`, stands for a value such as `!!js …`, which only DSH can evaluate."""
_LINE = Words("{place}, line {line}", "{place} 第 {line} 行")
_TWICE = Words("{place}: {key} is given twice; keep one", "{place}：{key} 出现了两次，请只留一个")
_TOO_MANY = Words(
    "{place}: more than {limit:,} values, counting aliases", "{place}：连同别名超过 {limit:,} 个值"
)
_TOO_DEEP = Words("{place}: nested too deeply", "{place}：嵌套过深")
_INVALID = Words("{place}: not valid YAML: {problem}", "{place}：不是有效的 YAML：{problem}")
_NOT_UTF8 = Words(
    "{place}: {problem} at byte {at}; save as UTF-8",
    "{place}：第 {at} 字节无法读取（{problem}）；请另存为 UTF-8",
)


def parse_yaml(data: bytes | str, place: str, *, dsh_tags: bool = False) -> Any:
    """One YAML document. A key given twice is refused, where PyYAML would keep the last."""
    import yaml  # Most runs have no settings file, and need not pay for the import.

    class Loader(yaml.SafeLoader):
        pass

    if dsh_tags:
        Loader.add_multi_constructor("", lambda *_: COMPUTED)

    def check(node: yaml.Node, budget: int) -> int:
        children: list[yaml.Node] = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            seen = set()
            for key, value in node.value:
                if (name := str(key.value)) in seen:
                    line = _LINE.fill(place=place, line=key.start_mark.line + 1)
                    raise InputError(_TWICE.fill(place=line, key=name))
                seen.add(name)
                children.append(value)
        if budget < 0:
            raise InputError(_TOO_MANY.fill(place=place, limit=MAX_YAML_NODES))
        for child in children:
            budget = check(child, budget - 1)
        return budget

    try:
        if root := yaml.compose(data, yaml.SafeLoader):
            check(root, MAX_YAML_NODES)
        return yaml.load(data, Loader)
    except InputError:
        raise
    except RecursionError:
        raise InputError(_TOO_DEEP.fill(place=place)) from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        where = _LINE.fill(place=place, line=mark.line + 1) if mark else place
        raise InputError(_INVALID.fill(place=where, problem=error.problem)) from None
    except yaml.reader.ReaderError as error:
        raise InputError(
            _NOT_UTF8.fill(place=place, problem=error.reason, at=error.position)
        ) from None
    except ValueError as error:
        raise InputError(_INVALID.fill(place=place, problem=error)) from None
