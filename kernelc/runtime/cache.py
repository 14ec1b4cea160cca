"""A cache whose hits cost one dictionary lookup."""


class BoundedCache[Key, Value](dict[Key, Value]):
    """Starts afresh when full, which needs neither a lock nor any bookkeeping on a hit."""

    def __init__(self, capacity: int = 8192) -> None:
        self._capacity = capacity

    def keep(self, key: Key, value: Value) -> Value:
        if len(self) >= self._capacity:
            self.clear()
        self[key] = value
        return value
