"""Opens a stored session with the settings that it ran with, and not today's."""

from dataclasses import replace

from dsh_core.runtime.host import Host
from dsh_core.runtime.plugins.discovery import CORE
from dsh_core.runtime.sessions.session import Session
from dsh_core.runtime.settings.of_a_run import SETTINGS_RECORD, as_it_ran


def copy_as_run(host: Host, id_: str) -> Session | None:
    """A copy that saves nothing."""
    session = host.read_only_copy(id_)
    if session is None:
        return None
    today = session.settings
    if (kept := next(session.kept(SETTINGS_RECORD), None)) is not None:
        session.data.settings = as_it_ran(today, kept)
        return session
    # Earlier releases kept no settings, but a plugin that stored something was on.
    switched_on = {
        name: values.model_copy(update={"enabled": True})
        for name, values in today.values.items()
        if name != CORE and session.data.memory.newest_format(name)
    }
    session.data.settings = replace(today, values=today.values | switched_on)
    return session


def has_own_settings(session: Session) -> bool:
    return next(session.kept(SETTINGS_RECORD), None) is not None
