"""`aloof demo` as a process of its own."""

from tests.support.server import Server, wait_for


class Demo(Server):
    """Its temporary files go to `scratch`. The user's own store and data folder would be in `untouched`."""

    def __init__(self, folder, key=None):
        self.scratch, self.untouched = folder / "scratch", folder / "untouched"
        self.scratch.mkdir()
        self.untouched.mkdir()
        store = f"sqlite:///{self.untouched / 'aloof.db'}"
        env = {"TMPDIR": str(self.scratch), "XDG_DATA_HOME": str(self.untouched), "ALOOF_STORE": store}
        keys = {"ALOOF_API_KEYS": f"{key}:read"} if key else {}
        super().__init__(store, folder, env=env | keys, key=key)
        self._command[self._command.index("serve") :] = ["demo", "--port", str(self.port)]

    def start(self):
        super().start()
        wait_for(lambda: f"The dashboard is at {self.url}/ " in self.log, 60)
        return self
