"""The plugins as one LangChain middleware. It needs the extra `dsh-core[langchain]`."""

from dsh_core.frontends.langchain.middleware import DshPlugins

__all__ = ["DshPlugins"]
