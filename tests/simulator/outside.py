"""The world beyond Waybill, which remembers everything that was done to it."""


class Outside:
    def __init__(self, world):
        self._world = world
        self.standing = set()
        self.history = []  # ("made" or "undone", key)

    def make(self, key, *, idempotent=False):
        """An idempotent target enforces the key itself."""
        if not (idempotent and key in self.standing):
            self._world.emit("made", key)
            self.standing.add(key)
            self.history.append(("made", key))
        return self.find(key)

    def find(self, key):
        return f"made {key}" if key in self.standing else None

    def undo(self, result):
        key = result.removeprefix("made ")
        self._world.emit("undone", key)
        self.standing.discard(key)
        self.history.append(("undone", key))
