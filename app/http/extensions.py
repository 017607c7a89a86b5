"""What a server may tell the application, as ASGI extensions. `tenfold serve` does; no other server needs to."""

from starlette.types import Scope

DRAINING = "tenfold.draining"
"""It has been told to stop, and is still accepting."""
CROWDED = "tenfold.crowded"
"""This connection is past the limit, and is open only in case it is a probe's."""


def is_marked(scope: Scope, extension: str) -> bool:
    return extension in scope.get("extensions", ())
