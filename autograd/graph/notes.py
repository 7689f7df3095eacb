"""What only few nodes have, such as a source line, is kept by name and takes no room on others."""

from __future__ import annotations

from typing import Any


def note(node: Any, **notes: Any) -> None:
    node._notes = getattr(node, "_notes", {}) | notes


def noted(node: Any, key: str) -> Any:
    return getattr(node, "_notes", {}).get(key)
