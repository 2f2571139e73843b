"""A ledger's store without a disk or a lock."""


class MemoryStore(dict):
    location = "memory"
    read, write, create = dict.get, dict.__setitem__, dict.setdefault

    def delete(self, key):
        self.pop(key, None)

    def names(self, folder):
        return sorted(key.rpartition("/")[2] for key in list(self) if key.rpartition("/")[0] == folder)
