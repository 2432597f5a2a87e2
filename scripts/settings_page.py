"""Write the tables of docs/settings.md from the plugins' settings models."""

from pathlib import Path
from typing import Any

from dsh_core import Host, dump_json
from dsh_core.runtime.settings.values import about_field, display_key

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
MARKER = "<!-- Written by `nox -s docs` from here on. -->\n"


def bounds(schema: dict[str, Any]) -> str:
    """A number's range, where it is more than that it cannot be negative."""
    if "anyOf" in schema:
        return "".join(map(bounds, schema["anyOf"]))
    if "maximum" in schema:
        return f"From {schema.get('minimum', 0):,} to {schema['maximum']:,}."
    if schema.get("minimum"):
        return f"At least {schema['minimum']:,}."
    return ""


def page() -> str:
    lines = [PAGE.read_text("utf-8").partition(MARKER)[0] + MARKER]
    for namespace, model in Host().settings.models.items():
        lines += [f"## {namespace}\n", "| Key | Default | Meaning |", "|---|---|---|"]
        schemas = model.model_json_schema()["properties"]
        for field, default in model().model_dump(mode="json").items():
            if field == "enabled":  # The page says once that every plugin has it.
                continue
            about = about_field(model, field)
            sentences = (
                f"**{about.label.en}.**",
                about.help.en if about.help else "",
                bounds(schemas[field]),
                f"Needs `{display_key(about.parent)}`." if about.parent else "",
            )
            shown = dump_json(default).decode().strip('"') or '""'
            cells = (f"`{display_key(field)}`", f"`{shown}`", " ".join(filter(None, sentences)))
            lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8", newline="\n")
