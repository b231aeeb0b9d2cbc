"""Frozen values. Importing `dataclasses` would take longer than importing all of this package."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from typing_extensions import Self


def _field(place: int) -> property:
    return property(lambda self: self._values[place])


class Frozen:
    """Compares, hashes, prints and pickles by the fields that `__match_args__` names."""

    __slots__ = ("_values",)
    __match_args__: tuple[str, ...] = ()
    _ADDED: tuple[object, ...] = ()
    """The defaults of the last fields, which a pickle from an earlier release lacks."""
    _values: tuple[object, ...]

    def __init_subclass__(cls) -> None:
        # One tuple is made much faster than a slot is set for each field.
        for place, name in enumerate(cls.__match_args__):
            setattr(cls, name, _field(place))

    def __init__(self, *values: object) -> None:
        if missing := len(self.__match_args__) - len(values):
            if not 0 < missing <= len(self._ADDED):
                raise TypeError(f"{type(self).__name__} takes the fields {self.__match_args__}")
            values += self._ADDED[-missing:]
        _store(self, values)

    @classmethod
    def _of(cls, fields: Mapping[str, object]) -> Self:
        return cls(*map(fields.__getitem__, cls.__match_args__))

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is frozen: cannot set {name!r}")

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"{type(self).__name__} is frozen: cannot delete {name!r}")

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Frozen) and type(other) is type(self):
            return self._values == other._values
        return NotImplemented

    def __hash__(self) -> int:
        return hash(self._values)

    def __reduce__(self) -> tuple[type[Frozen], tuple[object, ...]]:
        return type(self), self._values

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={getattr(self, name)!r}" for name in self.__match_args__)
        return f"{type(self).__name__}({fields})"


_store = vars(Frozen)["_values"].__set__
