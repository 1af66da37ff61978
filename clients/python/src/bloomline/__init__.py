"""A thin client for Bloomline. `bloomline.asyncio` has the same for asyncio."""

from ._errors import BloomlineError, SetExists, SetNotFound, UncertainWrite
from ._items import Item
from ._layout import Info
from ._sync import Set

__all__ = ["BloomlineError", "Info", "Item", "Set", "SetExists", "SetNotFound", "UncertainWrite"]
