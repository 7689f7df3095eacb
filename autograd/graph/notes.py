"""What only few nodes have, such as a source line, is kept by name and takes no room on others."""

from __future__ import annotations

from typing import Any

NO_NOTES: dict[str, Any] = {}  # never changed


def note(node: Any, **notes: Any) -> None:
    node._notes = getattr(node, "_notes", NO_NOTES) | notes


def noted(node: Any, key: str) -> Any:
    return getattr(node, "_notes", NO_NOTES).get(key)
