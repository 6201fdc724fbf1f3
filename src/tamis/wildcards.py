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
