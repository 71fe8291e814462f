"""Match the names that a user typed to a table's columns, and read what a column's name suggests."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

from survite_bench.core.errors import InputError, listing, unknown
from survite_bench.core.names import split_names


def _key(name: str) -> str:
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def matching_columns(name: str, columns: Iterable[str]) -> list[str]:
    """Return the column with this name, or else those that differ only in letter case or spacing."""
    known = list(columns)
    return [name] if name in known else [column for column in known if _key(column) == _key(name)]


def find_column(name: str, columns: Collection[str], purpose: str) -> str:
    """Return the one column that matches the name, or raise an error that says what it was wanted for."""
    matches = matching_columns(name, columns)
    if len(matches) > 1:
        raise InputError(f"The column {purpose} {name!r} could be any of {listing(matches)}.")
    if not matches:
        raise unknown(f"column {purpose}", name, columns)
    return matches[0]


def find_columns(names: str | Sequence[str] | None, columns: Collection[str], purpose: str) -> list[str]:
    """Return the columns for a list of names, or for one string of names with commas."""
    return list(dict.fromkeys(find_column(name, columns, purpose) for name in split_names(names, columns)))


def words(name: str) -> str:
    """Spell a name as lower-case words with single spaces, which is what the patterns of names match.

    Examples
    --------
    >>> words("PFS_months"), words("timeToRelapse"), words("hos.cat")
    ('pfs months', 'time to relapse', 'hos cat')
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def has_word(name: str, pattern: str) -> bool:
    """Tell whether any of the name's words, or a run of them, matches the pattern in full."""
    return bool(re.search(rf"\b(?:{pattern})\b", words(name)))


def is_named(name: str, pattern: str) -> bool:
    """Tell whether the whole name matches the pattern."""
    return bool(re.fullmatch(pattern, words(name)))


DEATH = r"deaths?|dth\w*|dead|died|deceased|mortality"
EARLIER = r"prior|prev(ious)?|history|hx|baseline|pre|before|family|donor"
PATIENT = (
    r"(p|pt|pat|patient|subj|usubj|subject|case|record|person|participant)? ?(id|key) ?(no|num|number)?"
    r"|(pt|patient|subj|subject|case|record|person|participant)( ?(no|nr|num|number|code))?|mrn"
)
GROUP = (
    r"(site|cent(er|re)|hosp(ital)?|clinic|practice|ward|inst(itution)?|facility|family|household|cluster"
    r"|doctor|physician|surgeon|provider|school|village|region|country|batch)(id)?"
)
