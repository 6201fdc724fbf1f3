"""Paths from a bucket to a value inside it, as `order` and `buckets_path` spell them: `sales['hat']>price.avg`."""

from tamis.errors import IllegalArgumentError


def parse_path(text: str) -> tuple[str, ...]:
    """Names and keys, in order. The key of a bucket keeps its quotes."""
    elements = [element.strip() for element in text.split(">")]
    path: list[str] = []
    for place, element in enumerate(elements, 1):
        if "[" in element:
            name, _, key = element.partition("[")
            parts = [name, key[:-1] if key.endswith("]") else ""]
        else:
            parts = element.rsplit(".", 1) if place == len(elements) else [element]
        if not all(parts):
            raise IllegalArgumentError(f"Invalid path element [{element}] in path [{text}]")
        path += parts
    return tuple(path)
