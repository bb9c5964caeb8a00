"""The keys of a JSON value at every depth, as paths such as `.settings.window`."""

import re


def keys(value, path=""):
    """Those of `methods` and `unavailable` depend on the machine."""
    if isinstance(value, list) and value:
        return {found for each in value for found in keys(each, path)}
    if isinstance(value, dict) and not re.search(r"\.(methods|unavailable)$", path):
        return {found for key, each in value.items() for found in keys(each, f"{path}.{key}")}
    return {path}
