"""Imports the packages that only some features need."""

import importlib
from typing import Any

_INSTALLED_AS = {"sklearn": "scikit-learn"}


def require(module: str, purpose: str) -> Any:
    """Import `module`, or say which package `purpose` (such as "fastls.plot") needs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        top = module.partition(".")[0]
        package = _INSTALLED_AS.get(top, top)
        raise ModuleNotFoundError(
            f"{purpose} needs the package {package}. Install it with: pip install {package}", name=top
        ) from error
