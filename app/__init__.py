"""Face verification on a plain CPU. docs/python.md describes the names exported here."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from app.kernel_cache import configure_kernel_cache

if TYPE_CHECKING:
    from app.errors import LarkfaceError
    from app.faces.face import FaceChoice
    from app.gallery.keys import Role
    from app.service import Service
    from app.settings import Settings

# ONNX Runtime reports usage to its vendor unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
configure_kernel_cache()

__all__ = ["FaceChoice", "LarkfaceError", "Role", "Service", "Settings"]

_MODULE_BY_NAME = {
    "FaceChoice": "app.faces.face",
    "LarkfaceError": "app.errors",
    "Role": "app.gallery.keys",
    "Service": "app.service",
    "Settings": "app.settings",
}


def __getattr__(name: str) -> object:
    # Lazy, since the command line imports this package just to print its help.
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_BY_NAME[name]), name)
