"""Array code that runs on NumPy and on torch."""

from typing import Any, TypeAlias

from array_api_compat import array_namespace

Array: TypeAlias = Any
"""A NumPy array or a torch tensor."""

_namespaces: dict[type, Any] = {}


def namespace(array: Array) -> Any:
    """The array API namespace of an array, remembered by type because the look-up is slow."""
    kind = type(array)
    if kind not in _namespaces:
        _namespaces[kind] = array_namespace(array)
    return _namespaces[kind]
