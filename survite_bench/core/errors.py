"""The errors that users see, and the wording that they share."""

import shlex
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches

# Set by the command line, so that messages name its flags instead of Python's keywords.
ON_COMMAND_LINE = ContextVar("on_command_line", default=False)


class InputError(ValueError):
    """A mistake in what the user gave. The command line prints it as one message and exits 2.

    Examples
    --------
    >>> import survite_bench as sb
    >>> try:
    ...     sb.RMST(-1)
    ... except InputError as error:
    ...     print(error)
    horizon: Input should be greater than 0, not -1.
    """


class Unavailable(InputError):
    """A method cannot run here or for this estimand. In a run its cells are `skipped`, with the reason."""


class UnseenLevelWarning(UserWarning):
    """New rows have a label that the training rows did not."""


class WildValueWarning(UserWarning):
    """A covariate has a value far from all of its others, such as an age of 999."""


@contextmanager
def ignoring_value_warnings() -> Iterator[None]:
    """Silence each fit's warnings of unseen levels and wild values. An analysis's notes give them once."""
    with warnings.catch_warnings():
        for category in (UnseenLevelWarning, WildValueWarning):
            warnings.simplefilter("ignore", category)
        yield


def option(keyword: str, value: object = None) -> str:
    """Spell an option as its caller would type it: a keyword in Python, or a flag on the command line.

    Examples
    --------
    >>> option("event_value"), option("event_value", "dead")
    ('`event_value`', "event_value='dead'")
    """
    if not ON_COMMAND_LINE.get():
        return f"`{keyword}`" if value is None else f"{keyword}={value!r}"
    flag = "--" + keyword.replace("_", "-")
    if value is None or value is True:
        return flag
    return f"{flag} {shlex.quote(','.join(map(str, value)) if isinstance(value, list) else str(value))}"


def listing(values: Iterable[object], limit: int = 8) -> str:
    """Quote the first few values for a message."""
    quoted = [repr(str(value)) for value in values]
    rest = f" and {len(quoted) - limit} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def unknown(kind: str, name: object, known: Iterable[object]) -> InputError:
    """Make the error for a name that does not exist, with the nearest one that does."""
    names = {str(each).casefold(): str(each) for each in known}
    nearest = get_close_matches(str(name).casefold(), names, n=1)
    hint = f" Did you mean {names[nearest[0]]!r}?" if nearest else ""
    choices = f" Choose from {listing(names.values(), limit=30)}." if names else ""
    return InputError(f"Unknown {kind} {str(name)!r}.{hint}{choices}")
