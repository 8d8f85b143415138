"""Has a built image do the main job, as its own user and with a root that it cannot write. Needs buildah."""

import json
import secrets
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import httpx

from tests.support.server import bearer, free_port, post, problem, results, seen, wait_for

LIMITS = "--ulimit", "nofile=4096:4096", "--ulimit", "nproc=4096:4096"
DETECTORS = ("lof", "knn", "loop")


def buildah(*words):
    return subprocess.run(["buildah", *words], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


class Container:
    """The image's own user, environment, volume and commands, on this machine's network."""

    def __init__(self, name, config):
        self.name, self.config = name, config
        self.port, self.key = free_port(), secrets.token_hex(24)
        self._options = ["--env", "ALOOF_HOST=127.0.0.1", "--env", f"ALOOF_PORT={self.port}"]

    def command(self, *words, options=()):
        return ["buildah", "run", "--network", "host", *self._options, *options, self.name, "--", *words]

    def run(self, *words, options=()):
        return subprocess.run(self.command(*words, options=options), capture_output=True, text=True, timeout=120)

    def is_healthy(self):
        return self.run(*self.config["Healthcheck"]["Test"][1:]).returncode == 0

    @contextmanager
    def serving(self, last_signal):
        """With an empty /tmp, as a new container has."""

        def is_ready():
            assert process.poll() is None, "The container ended."
            with suppress(httpx.TransportError):
                return http.get("/readyz").is_success

        with TemporaryDirectory() as folder:
            tmp = Path(folder) / "tmp"
            tmp.mkdir()
            tmp.chmod(0o1777)
            options = "--volume", f"{tmp}:/tmp", "--env", f"ALOOF_API_KEYS={self.key}"
            start = "sh", "-c", 'echo $$ >/tmp/pid; exec "$@"', "-", *self.config["Entrypoint"], *self.config["Cmd"]
            with (
                subprocess.Popen(self.command(*start, options=options)) as process,
                httpx.Client(
                    base_url=f"http://127.0.0.1:{self.port}", headers=bearer(self.key), trust_env=False
                ) as http,
            ):
                http.timeout = 60
                try:
                    wait_for(is_ready, 120)
                    print(f"Ready after {time.time() - (tmp / 'pid').stat().st_mtime:.1f} s.", flush=True)
                    yield http
                finally:
                    self.run("sh", "-c", f"kill -{last_signal} $(cat /tmp/pid)", options=options)
            assert process.returncode == 0 or last_signal == "KILL"
            compiled = [file.name for file in tmp.rglob("*.nbc") if not file.is_symlink()]
            assert compiled == [], f"Kernels were compiled at run time: {compiled}"


def check(container):
    # buildah has no read-only root, so the base image's scratch folders are closed instead.
    container.run("sh", "-c", "find / -xdev -type d -perm -o+w -exec chmod o-w {} +", options=["--user", "0"])
    assert container.run("id", "-u").stdout == "10001\n"
    writable = container.run("find", "/", "-xdev", "(", "-type", "d", "-o", "-type", "f", ")", "-writable").stdout
    assert {path for path in writable.split() if not path.startswith(("/data", "/dev"))} == set(), writable
    assert "--tmpfs /tmp" in container.run(*container.config["Entrypoint"]).stderr
    assert not container.is_healthy()

    usual = [{"cpu": 30 + at * 7 % 11, "memory": 50 + at * 5 % 13} for at in range(200)]
    with container.serving(last_signal="KILL") as http:
        assert container.is_healthy()
        problem(http.get("/v1/streams", headers={"Authorization": "Bearer wrong"}), 401)
        assert http.get("/").is_success
        for name in DETECTORS:
            assert http.put(f"/v1/streams/{name}", json={"detector": {"name": name}}).status_code == 201
        for stream in ("web", *DETECTORS):
            verdicts = results(post(http, stream, [*usual, {"cpu": 95, "memory": 55}]))
            assert [it["outlier"] for it in verdicts[-2:]] == [False, True], stream
    with container.serving(last_signal="TERM") as http:
        assert seen(http, "web") == 201
        assert results(post(http, "web", {"cpu": 35, "memory": 900}))[0]["outlier"]


@click.command(help=__doc__)
@click.argument("image")
def main(image):
    name = buildah("from", *LIMITS, "--pull=never", image)
    try:
        container = Container(name, json.loads(buildah("inspect", "--type", "image", image))["Docker"]["config"])
        check(container)
        print(
            "The image works. Its size, and what aloof adds to the base:",
            buildah("images", "--format={{.Size}}", image),
        )
        print(container.run("du", "-sh", "--si", "/opt/aloof").stdout, end="")
    finally:
        buildah("rm", name)


if __name__ == "__main__":
    main()
