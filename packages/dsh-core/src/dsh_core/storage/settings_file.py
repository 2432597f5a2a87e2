"""Reads the YAML that people write."""

from typing import Any

from dsh_core.model.errors import InputError

SETTINGS_NAME = "settings.yaml"
MAX_YAML_NODES = 100_000
COMPUTED = object()
"""With `dsh_tags`, stands for a value such as `!!js …`, which only DSH can evaluate."""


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
                    line = key.start_mark.line + 1
                    raise InputError(f"{place}, line {line}: {name} is given twice; keep one")
                seen.add(name)
                children.append(value)
        if budget < 0:
            raise InputError(f"{place}: more than {MAX_YAML_NODES:,} values, counting aliases")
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
        raise InputError(f"{place}: nested too deeply") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{place}{line}: not valid YAML: {error.problem}") from None
    except yaml.reader.ReaderError as error:
        raise InputError(
            f"{place}: {error.reason} at byte {error.position}; save as UTF-8"
        ) from None
    except ValueError as error:
        raise InputError(f"{place}: not valid YAML: {error}") from None
