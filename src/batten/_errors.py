"""What batten raises and warns, and how its messages name options."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class InputError(ValueError):
    """An argument or a file cannot be used. The message names the cause and the fix."""


class SetupError(RuntimeError):
    """batten cannot run in this environment. The message says what to change."""


class SeriesWarning(UserWarning):
    """Some series of many could not be fitted. The result's `failures` says why."""


_flags: ContextVar[Collection[str]] = ContextVar("flags", default=())


@contextmanager
def as_flags(names: Collection[str]) -> Iterator[None]:
    """Within this block, messages name these options as the command line does."""
    token = _flags.set(names)
    try:
        yield
    finally:
        _flags.reset(token)


def in_command() -> bool:
    return bool(_flags.get())


def option(name: str, value: object = None) -> str:
    """An option, perhaps with its value, as the user would type it."""
    shown = f"{value:g}" if isinstance(value, float) else None
    if name not in _flags.get():
        if name == "season" and value == "none":
            return "season=None"
        return name if value is None else f"{name}={shown or repr(value)}"
    flag = "--" + name.replace("_", "-")
    if value is False:
        return "--no-" + flag[2:]
    return flag if value is None or value is True else f"{flag} {shown or value}"
