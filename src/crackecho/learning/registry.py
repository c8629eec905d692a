"""Classes that params.yaml refers to by name: networks, losses, callbacks and optimisers."""

import inspect
from pathlib import Path
from typing import Any, ClassVar, Self

from crackecho.runtime.errors import InputError


class Registered:
    """A subclass that is defined with `name="..."` is added to its base class's `registry`."""

    kind: ClassVar[str]  # the noun that error messages use
    registry: ClassVar[dict[str, Any]]
    name: ClassVar[str]

    def __init_subclass__(cls, name: str | None = None) -> None:
        if name is not None:
            cls.name, cls.registry[name] = name, cls

    @classmethod
    def get_class(cls, name: str) -> type[Self]:
        if name not in cls.registry:
            choices = f"choose from {', '.join(cls.registry)}, or " if cls.registry else ""
            raise InputError(f"unknown {cls.kind} {name!r}; {choices}define it in networks.py")
        return cls.registry[name]

    @classmethod
    def read_source(cls) -> bytes:
        """Return the file that defines the class, so that an edit invalidates checkpoints."""
        return Path(inspect.getfile(cls)).read_bytes()
