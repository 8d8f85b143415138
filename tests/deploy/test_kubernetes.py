"""k8s/ against a real API server. No pod runs."""

import re
import subprocess
import time
from contextlib import ExitStack
from secrets import token_hex

import pytest
import yaml

from tests.support.redis_server import RedisServer
from tests.support.server import Server, free_port, post, results, wait_for

pytestmark = pytest.mark.stack


@pytest.fixture(scope="module")
def manifests(need, root):
    need("kubectl")
    return subprocess.run(["kubectl", "kustomize", root / "k8s"], check=True, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def dry_run(need, root, tmp_path_factory):
    need("kubectl", "kube-apiserver", "etcd", "openssl")
    folder, token, port = tmp_path_factory.mktemp("kubernetes"), token_hex(), free_port()
    etcd, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    (folder / "kubeconfig").touch()
    subprocess.run(["openssl", "genrsa", "-out", folder / "key", "2048"], check=True)
    commands = [
        f"etcd --listen-client-urls {etcd} --advertise-client-urls {etcd} --listen-peer-urls {peer}",
        f"""kube-apiserver --etcd-servers {etcd} --bind-address 127.0.0.1 --advertise-address 127.0.0.1
            --secure-port {port} --endpoint-reconciler-type none --cert-dir . --token-auth-file tokens
            --service-account-issuer test --service-account-key-file key --service-account-signing-key-file key""",
    ]

    def kubectl(*words, text=None):
        access = f"--kubeconfig kubeconfig --cache-dir cache --server https://127.0.0.1:{port} --token {token}"
        command = ["kubectl", *access.split(), "--certificate-authority", "apiserver.crt", *words]
        return subprocess.run(command, cwd=folder, input=text, capture_output=True, text=True, timeout=120)

    def is_ready():
        assert all(process.poll() is None for process in processes), (folder / "log").read_text()
        time.sleep(0.5)
        return kubectl("get", "--raw", "/readyz").returncode == 0

    with ExitStack() as stack:
        log, processes = stack.enter_context((folder / "log").open("wb")), []
        for command in commands:
            processes.append(stack.enter_context(subprocess.Popen(command.split(), cwd=folder, stdout=log, stderr=log)))
            stack.callback(processes[-1].kill)
        wait_for(is_ready, 180)
        # A dry run makes no namespace, and Pod Security reads its labels.
        assert kubectl("apply", "-f", root / "k8s/namespace.yaml").returncode == 0
        yield lambda text: kubectl("apply", "--dry-run=server", "--warnings-as-errors", "-f", "-", text=text)


def test_the_api_server_accepts_everything_with_no_warning(dry_run, manifests):
    done = dry_run(manifests)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.count("(server dry run)") == len(list(yaml.safe_load_all(manifests)))


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        ("runAsNonRoot: true", "runAsNonRoot: false", 'would violate PodSecurity "restricted'),
        ("minReadySeconds", "minReadySecs", 'unknown field "spec.minReadySecs"'),
        ("maxReplicas: 4", "maxReplicas: 1", "must be greater than or equal to `minReplicas`"),
    ],
)
def test_the_dry_run_can_fail(dry_run, manifests, right, wrong, complaint):
    done = dry_run(manifests.replace(right, wrong))
    assert done.returncode != 0
    assert complaint in done.stderr


def test_redis_and_aloof_work_with_their_pods_settings(manifests, secrets, root, tmp_path):
    pods = [it["spec"]["template"]["spec"] for it in yaml.safe_load_all(manifests) if "template" in it.get("spec", {})]
    containers = {pod["containers"][0]["name"]: pod["containers"][0] for pod in pods}

    def expanded(text, env):
        return re.sub(r"\$\((\w+)\)", lambda name: env[name[1]], text)

    def environment(container):
        env = {}
        for it in containers[container]["env"]:
            secret = it.get("valueFrom", {}).get("secretKeyRef")
            env[it["name"]] = secrets[secret["key"]] if secret else expanded(it["value"], env)
        return env

    options = [expanded(word, environment("redis")) for word in containers["redis"]["args"]]
    options[options.index("/data")] = str(tmp_path)
    with RedisServer(tmp_path, *options) as redis:
        env = environment("aloof") | {"ALOOF_CONFIG": str(root / "k8s/aloof.yaml")}
        store = env["ALOOF_STORE"].replace("@redis:6379/", f"@127.0.0.1:{redis.port}/")
        with Server(store, tmp_path, env=env, key=secrets["SENDER_KEY"]) as aloof:
            assert len(results(post(aloof.http, "web", {"cpu": 1}))) == 1
            assert aloof.http.get("/v1/streams/prometheus").json()["config"]["shards"] == 4
            for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
                path = containers["aloof"][probe]["httpGet"]["path"]
                assert aloof.http.get(path, headers={"Authorization": "", "Host": "10.1.2.3:8000"}).is_success
