"""Classes of a user's own, named as `package.module:Class`."""

import inspect
import pkgutil
from collections.abc import Mapping
from typing import Any

from zoo.errors import ZooError, unknown


def named_class[Base](name: str, ours: Mapping[str, type[Base]], base: type[Base], key: str) -> type[Base]:
    """One of `ours`, or a user's. That is imported, so the name must never come from a file. `key` is for errors."""
    if name in ours:
        return ours[name]
    if ":" not in name:
        raise unknown(key, name, ours)
    kind = base.__name__.lower()
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ZooError(f"The {kind} '{name}' cannot be imported: {error}. Is its package installed?") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        home = base.__module__.removesuffix(".base")
        raise ZooError(f"'{name}' is no {kind}: it must be a subclass of {home}.{base.__name__}.")
    if inspect.isabstract(found):
        raise ZooError(
            f"The {kind} '{name}' must still define {', '.join(sorted(vars(found)['__abstractmethods__']))}."
        )
    return found


def is_own(kind: type) -> bool:
    """Whether a user wrote it."""
    return not kind.__module__.startswith("zoo.")


def may_be_captured(part: Any) -> bool:
    """A CUDA graph skips a method's or an objective's Python, so a user's class must allow that."""
    return part.capturable or not is_own(type(part))


def full_name(own: type) -> str:
    return f"{own.__module__}:{own.__name__}"
