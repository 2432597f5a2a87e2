"""The plugins as one pydantic-ai capability. It needs the extra `dsh-core[pydantic-ai]`."""

from dsh_core.frontends.pydantic_ai.capability import DshPlugins

__all__ = ["DshPlugins"]
