"""Takes keys and tokens out of the text of tool results, before the model reads them."""

import re

from dsh_core import Block, Message, PluginSpec, Text, hookimpl, replace

SECRET = re.compile(
    r"""
      (?:\b|(?<=\\n))sk-[\w-]{20,}       # OpenAI, Anthropic, DeepSeek, also after a JSON \n
    | gh[oprsu]_\w{30,}                  # GitHub
    | github_pat_\w{30,}
    | (?:AKIA|ASIA)[A-Z0-9]{16}          # AWS
    | -----BEGIN[A-Z ]*PRIVATE[ ]KEY-----
      .*?                                # A result may be cut before the key's last line.
      (?:-----END[A-Z ]*PRIVATE[ ]KEY-----|\Z)
    """,
    re.VERBOSE | re.DOTALL,
)


def redacted(block: Block) -> Block:
    if isinstance(block, Text):
        return replace(block, text=SECRET.sub("[redacted]", block.text))
    return block


@hookimpl
def plugin_spec() -> PluginSpec:
    return PluginSpec(api_version=1, required=True)


@hookimpl(tryfirst=True)  # First, so that no other plugin sees the original.
def tool_result(result: Message) -> Message:
    return replace(result, content=tuple(map(redacted, result.content)))
