"""Any program that takes its base URL from the usual variables."""

import os
import re
from pathlib import Path

from dsh_core.frontends.gateway.launcher.launch import Command, Launch

OPENAI_URL = "https://api.openai.com/v1"
ANTHROPIC_URL = "https://api.anthropic.com"
# The official client's variable comes first, and then those of LiteLLM and LangChain.
_VARIABLES = {
    OPENAI_URL: ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    ANTHROPIC_URL: ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_BASE", "ANTHROPIC_API_URL"),
}


def prepare(command: Command) -> Launch:
    variables = {}
    addresses = command.addresses
    for default, names in _VARIABLES.items():
        urls = {name: os.environ[name] for name in names if os.environ.get(name)}
        if addresses.is_chosen:
            urls = dict.fromkeys(names, default)
        elif not urls:
            _check_dotenv(command, names)
            urls = {names[0]: default}
        for name, url in urls.items():
            variables[name] = addresses.of(url, adds_version=default == ANTHROPIC_URL)
    return Launch(command.arguments, variables, cwd=str(Path.cwd()))


def _check_dotenv(command: Command, names: tuple[str, ...]) -> None:
    """Our variable would outrank the file's, and send one provider's key to another."""
    folders = (Path.cwd(), *Path.cwd().parents)
    file = next((path for folder in folders if (path := folder / ".env").is_file()), None)
    if file is None:
        return
    text = file.read_text("utf-8-sig", errors="replace")
    pattern = rf"(?im)^[ \t]*(?:export[ \t]+)?({'|'.join(names)})[ \t]*=[ \t]*[\"']?\w"
    if match := re.search(pattern, text):
        raise command.cannot(
            f"{file} sets {match[1]}, and the program may or may not read that file. "
            "Name the provider with --upstream URL."
        )
