"""The test kit for plugin authors. `dsh_core.testing.fixtures` offers it to pytest."""

from importlib import import_module
from typing import TYPE_CHECKING

_MODULES = {
    "ScriptedSession": "scripted",
    "Streamed": "scripted",
    "assert_well_formed": "streams",
    "call": "streams",
    "check_any_cut": "stage_checks",
    "check_any_fault": "stage_checks",
    "reply_chunks": "streams",
}

if TYPE_CHECKING:
    from dsh_core.testing.scripted import ScriptedSession as ScriptedSession
    from dsh_core.testing.scripted import Streamed as Streamed
    from dsh_core.testing.stage_checks import check_any_cut as check_any_cut
    from dsh_core.testing.stage_checks import check_any_fault as check_any_fault
    from dsh_core.testing.streams import assert_well_formed as assert_well_formed
    from dsh_core.testing.streams import call as call
    from dsh_core.testing.streams import reply_chunks as reply_chunks
else:
    __all__ = list(_MODULES)

    # pytest imports this package in every project that has dsh-core installed, so it stays light.
    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'dsh_core.testing' has no attribute {name!r}")
        return getattr(import_module(f"dsh_core.testing.{_MODULES[name]}"), name)
