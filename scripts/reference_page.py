"""Write docs/reference.md from the signatures and docstrings of the public names.

It reads the source, since the docstring of a field or a constant is not there at run time.
"""

import ast
import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"
INTRODUCTION = """# Reference

<!-- Written by `nox -s docs` from the docstrings. -->

Every public name, by the module to import it from. Other modules are private, and may change in any
release. [Hooks](hooks.md) says when each hook runs, and what it may return.
"""
MODULES = (
    "dsh_core",
    "dsh_core.engine",
    "dsh_core.testing",
    "dsh_core.testing.conformance",
    "dsh_core.testing.dsh",
    "dsh_core.testing.provider",
)
FIRST = ("Message", "Request", "Reply")
BORROWED = {
    "replace": "`replace(value, **changes)`\n\nA copy of a message, request, block or chunk with "
    "some fields changed. It keeps the fields that only the provider knows."
}
"""Names that come from another library, and so have no source here."""
Function = ast.FunctionDef | ast.AsyncFunctionDef


class Definition(NamedTuple):
    module: str
    node: ast.stmt
    docstring: str


def docstring_of(node: ast.stmt, following: ast.stmt | None) -> str:
    if isinstance(node, ast.ClassDef | Function):
        return ast.get_docstring(node) or ""
    if isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant):
        return re.sub(r"\n {4}", "\n", str(following.value.value)).strip()
    return ""


def name_of(node: ast.stmt) -> str:
    if isinstance(node, ast.AnnAssign):
        return ast.unparse(node.target)
    if isinstance(node, ast.Assign):
        return ast.unparse(node.targets[-1])
    return getattr(node, "name", "")


def definitions_in(module: str, body: list[ast.stmt]) -> dict[str, Definition]:
    return {
        name_of(node): Definition(module, node, docstring_of(node, following))
        for node, following in zip_longest(body, body[1:])
        if name_of(node)
    }


@cache
def parsed(module: str) -> ast.Module:
    return ast.parse(Path(str(import_module(module).__file__)).read_text("utf-8"))


@cache
def find(module: str, name: str) -> Definition | None:
    """Follow imports to the statement that defines `name`."""
    tree = parsed(module)
    if found := definitions_in(module, tree.body).get(name):
        return found
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("dsh_core"):
            imported = {alias.name for alias in node.names}
            if imported & {name, "*"} and (found := find(str(node.module), name)):
                return found
    return None


def members_of(definition: Definition) -> dict[str, Definition]:
    """A class's own members, after those that it inherits."""
    module, node, _ = definition
    assert isinstance(node, ast.ClassDef)
    members: dict[str, Definition] = {}
    for base in node.bases:
        if inherited := find(module, ast.unparse(base)):
            members |= members_of(inherited)
    for name, member in definitions_in(module, node.body).items():
        members[name] = member
        if name == "__init__" and isinstance(member.node, Function):
            # An attribute is public if it has a docstring.
            for target, attribute in definitions_in(module, member.node.body).items():
                if target.startswith("self.") and attribute.docstring:
                    members[target.removeprefix("self.")] = attribute
    return members


def call_form(name: str, function: Function) -> str:
    arguments = re.sub(r"^(self|cls)(, /)?(, |$)", "", ast.unparse(function.args))
    arguments = arguments.replace("=", " = ")
    prefix = "async " if isinstance(function, ast.AsyncFunctionDef) else ""
    returns = ast.unparse(function.returns) if function.returns else "None"
    return f"{prefix}{name}({arguments})" + ("" if returns == "None" else f" -> {returns}")


def signature(name: str, node: ast.stmt) -> str:
    if isinstance(node, Function):
        decorators = {ast.unparse(decorator) for decorator in node.decorator_list}
        if decorators & {"property", "cached_property"} and node.returns:
            return f"{name}: {ast.unparse(node.returns)}"
        return call_form(name, node)
    if not name_of(node).startswith("self."):
        text = ast.unparse(node).replace(": TypeAlias", "")
        return re.sub(r"Annotated\[(\w+), .*\]", r"\1", text)
    return f"{name}: {ast.unparse(node.annotation)}" if isinstance(node, ast.AnnAssign) else name


def with_choices(module: str, text: str) -> str:
    """`text` with each alias of a `Literal` spelled out, since those aliases are not public."""

    def spelled_out(word: re.Match[str]) -> str:
        found = find(module, word[0])
        value = getattr(found.node, "value", None) if found else None
        choices = ast.unparse(value) if value else ""
        return choices if choices.startswith("Literal[") else word[0]

    return re.sub(r"\b[A-Z][a-z]\w+", spelled_out, text)


def cell(text: str) -> str:
    return " ".join(re.sub(r"\n\s*- ", "<br>", text).split()).replace("|", r"\|")


def class_lines(name: str, definition: Definition) -> Iterator[str]:
    members = members_of(definition)
    constructor = members.get("__init__")
    if constructor and isinstance(constructor.node, Function):
        yield f"`{call_form(name, constructor.node)}`\n"
    yield f"{definition.docstring}\n"
    if constructor and constructor.docstring:
        yield f"{constructor.docstring}\n"
    public = [key for key in members if not key.startswith("_") and key != "model_config"]
    if public:
        yield "| Member | Meaning |\n|---|---|"
        for key in public:
            member = members[key]
            form = with_choices(member.module, signature(key, member.node))
            yield f"| `{cell(form)}` | {cell(member.docstring)} |"
        yield ""


def entry_lines(module: str, name: str) -> Iterator[str]:
    yield f"### {name}\n"
    definition = find(module, name)
    if definition is None:
        yield f"{BORROWED[name]}\n"
    elif not definition.docstring:
        raise ValueError(f"{name} in {definition.module} is public, so it needs a docstring")
    elif isinstance(definition.node, ast.ClassDef):
        yield from class_lines(name, definition)
    else:
        yield f"`{signature(name, definition.node)}`\n\n{definition.docstring}\n"


def page() -> str:
    lines = [INTRODUCTION]
    lines += [f"- [`{module}`](#{module.replace('.', '')})" for module in MODULES]
    described: set[str] = set()
    for module in MODULES:
        names = sorted(import_module(module).__all__, key=str.lower)
        lines.append(f"\n## {module}\n")
        if again := [name for name in names if name in described]:
            lines.append(f"Also here, and described above: {', '.join(again)}.\n")
        for name in [*(name for name in FIRST if name in names), *names]:
            if name not in described:
                described.add(name)
                lines += entry_lines(module, name)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines))


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
