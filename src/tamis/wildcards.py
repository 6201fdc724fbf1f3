"""Elasticsearch's name patterns, in which `*` stands for any text and nothing else is special."""


def matches(pattern: str, name: str) -> bool:
    """Takes linear time, which a regular expression made from a user's pattern would not."""
    if "*" not in pattern:
        return pattern == name
    first, *middle, last = pattern.split("*")
    start, end = len(first), len(name) - len(last)
    if start > end or not name.startswith(first) or not name.endswith(last):
        return False
    for part in middle:
        found = name.find(part, start, end)
        if found < 0:
            return False
        start = found + len(part)
    return True


def overlap(first: str, second: str) -> bool:
    """Whether some name matches both patterns. If each has a star, only what stands outside the stars can differ."""
    if "*" not in first or "*" not in second:
        return matches(first, second) if "*" in first else matches(second, first)
    short_start, long_start = sorted((pattern.partition("*")[0] for pattern in (first, second)), key=len)
    short_end, long_end = sorted((pattern.rpartition("*")[2] for pattern in (first, second)), key=len)
    return long_start.startswith(short_start) and long_end.endswith(short_end)
