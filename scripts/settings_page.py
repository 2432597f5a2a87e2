"""Write the tables of docs/settings.md from the plugins' settings models."""

from pathlib import Path
from typing import Any

from dsh_core import Host, dump_json
from dsh_core.runtime.settings.values import about_field, display_key

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
MARKER = "<!-- Written by `nox -s docs` from here on. -->\n"


def allowed(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return ", ".join(map(allowed, schema["anyOf"]))
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{value}`" for value in schema.get("enum") or [schema["const"]])
    if "maximum" in schema:
        return f"{schema.get('minimum', 0):,} to {schema['maximum']:,}"
    if "minimum" in schema:
        return f"{schema['minimum']:,} or more"
    names = {"boolean": "`true`, `false`", "string": "text", "array": "list", "object": "mapping"}
    return names.get(schema.get("type", ""), "number")


def page() -> str:
    lines = [PAGE.read_text("utf-8").partition(MARKER)[0] + MARKER]
    for namespace, model in Host().settings.models.items():
        lines += [f"## {namespace}\n", "| Key | Default | Values | Meaning |", "|---|---|---|---|"]
        schemas = model.model_json_schema()["properties"]
        for field, default in model().model_dump(mode="json").items():
            about = about_field(model, field)
            meaning = f"**{about.label.en}.** {about.help.en if about.help else ''}".strip()
            if about.parent:
                meaning += f" Needs `{display_key(about.parent)}`."
            shown = dump_json(default).decode().strip('"') or '""'
            cells = (f"`{display_key(field)}`", f"`{shown}`", allowed(schemas[field]), meaning)
            lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
