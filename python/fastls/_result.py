"""What all results share: they are immutable, and pickle as plain fields with a format number."""

from dataclasses import fields
from typing import Any, ClassVar, Self

import numpy as np


class Result:
    """The base of frozen dataclasses. A field that is not stored has its class's default."""

    _format: ClassVar[int] = 1
    __dataclass_fields__: ClassVar[dict[str, Any]]

    @classmethod
    def _of(cls, values: dict[str, Any]) -> Self:
        """Adopt the dictionary: a dataclass's __init__ takes longer than a small fit."""
        result = object.__new__(cls)
        object.__setattr__(result, "__dict__", values)
        return result

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __getstate__(self) -> dict[str, Any]:
        return {"format": self._format} | {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        values = dict(state)
        check_format(self, values.pop("format"))
        vars(self).update(values)
        self.__post_init__()


def check_format(opened: Any, stored: int) -> None:
    """Refuse a pickle whose format is later than the class's `_format`."""
    if stored > opened._format:
        raise ValueError(
            f"This {type(opened).__name__} was stored in format {stored}, by a later fastls. "
            "Upgrade to open it."
        )
