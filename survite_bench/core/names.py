"""Lists of names, as users type them."""

from collections.abc import Collection, Iterable


def split_names(names: str | Iterable[object] | None, known: Collection[str] = ()) -> list[str]:
    """Split one text, or each of several, at its commas, except those within a known name.

    Examples
    --------
    >>> split_names(["age, sex", "size, mm,grade"], ["age", "size, mm"])
    ['age', 'sex', 'size, mm', 'grade']
    """
    found, most_commas = [], max((name.count(",") for name in known), default=0)
    for text in [names] if isinstance(names, str) else map(str, () if names is None else names):
        parts = text.split(",")
        while parts:
            lengths = range(min(len(parts), most_commas + 1), 1, -1)
            length = next((each for each in lengths if ",".join(parts[:each]).strip() in known), 1)
            name, parts = ",".join(parts[:length]), parts[length:]
            found.append(name if name in known else name.strip())
    return list(filter(None, found))
