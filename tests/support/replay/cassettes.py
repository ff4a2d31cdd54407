"""Lists the keys that a cassette uses."""


def fields(node, parent=""):
    """The format's own keys, each with its parent's. What tools and models wrote is left out."""
    if isinstance(node, list):
        return {field for item in node for field in fields(item, parent)}
    if not isinstance(node, dict) or parent in ("images", "values", "value", "input_schema"):
        return set()
    return {f"{parent}.{key}" for key in node}.union(*(fields(node[key], key) for key in node))
