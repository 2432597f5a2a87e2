"""Reads DSH's account of a failed request as a `ProviderError`."""

from msgspec.structs import replace

from dsh_core.formats.provider_errors import read_error
from dsh_core.model.jsonio import Json
from dsh_core.model.provider_error import ProviderError

_TOO_LARGE = "CONTEXT_WINDOW_EXCEEDED"
_REFUSED = "INVALID_REQUEST"


def error_from_failure(failure: Json) -> ProviderError:
    message = str(failure.get("message", ""))
    status = failure.get("status")
    code = failure.get("code")
    if status is None and code not in (_TOO_LARGE, _REFUSED):
        # These may be DSH's own words, as for a broken connection.
        return ProviderError("other", message)
    # Some routes give only DSH's code for the status.
    error = replace(read_error(status or 400, message), status=status)
    return replace(error, kind="size") if code == _TOO_LARGE else error
