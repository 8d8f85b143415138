"""Real Redis Clusters and Sentinel groups on loopback, with TLS, passwords and an ACL user."""

from abc import ABC, abstractmethod
from contextlib import ExitStack
from itertools import combinations
from urllib.parse import quote

import redis
import trustme
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from aloof.store.redis.faults import GRANTS, SENTINEL_GRANTS
from tests.support.redis_server import RedisServer, free_port
from tests.support.server import wait_for

ADMIN, PASSWORD, SENTINEL_PASSWORD = "hunter2-admin", "hunter2/@,user", "hunter2&sentinel"


class Topology(ABC):
    """The certificate covers 127.0.0.1, and no host name."""

    def __init__(self, folder):
        self.folder, self._exits = folder, ExitStack()
        folder.mkdir(exist_ok=True)
        authority, self.ca, self.certificate = trustme.CA(), str(folder / "ca.pem"), str(folder / "node.pem")
        authority.cert_pem.write_to_path(self.ca)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self.certificate)
        self.nodes, self._admins = [], {}

    def admin(self, node):
        return self._admins[node]

    def replication(self, node):
        return self.admin(node).info("replication")

    def primaries(self):
        return [node for node in self.nodes if self.replication(node)["role"] == "master"]

    def flush(self):
        for node in self.primaries():
            self.admin(node).flushall()

    def contents(self):
        admins = map(self.admin, self.primaries())
        return {key: admin.dump(key) for admin in admins for key in admin.scan_iter()}

    def cut_off_replica(self, primary):
        """Once it has caught up, so that just what is written from now on is lost in a failover."""
        admin = self.admin(primary)
        wait_for(lambda: self.replication(primary).get("slave0", {}).get("state") == "online")
        offset = self.replication(primary)["master_repl_offset"]
        [replica] = [node for node in self.nodes if self.replication(node).get("master_port") == primary.port]
        wait_for(lambda: self.replication(replica)["slave_repl_offset"] >= offset)
        self.admin(replica).config_set("masterauth", "wrong")
        admin.client_kill_filter(_type="replica")

    def kill(self, node):
        node.kill()
        self.nodes.remove(node)

    def __enter__(self):
        with self._exits:
            self._start()
            self._exits = self._exits.pop_all()
        return self

    def __exit__(self, *_):
        self._exits.close()

    @abstractmethod
    def _start(self): ...

    def _server(self, *options, config=None):
        server = RedisServer(self.folder / str(len(self._admins)), config=config)
        self._admins[server] = self._exits.enter_context(
            redis.Redis("127.0.0.1", server.port, password=ADMIN, ssl=True, ssl_ca_certs=self.ca, protocol=2)
        )
        server.client = lambda: redis.Redis.from_url(f"rediss://127.0.0.1:{server.port}", ssl_ca_certs=self.ca)
        server.options = (
            *("--port", "0", "--tls-port", str(server.port), "--tls-replication", "yes", "--tls-cluster", "yes"),
            *("--tls-cert-file", self.certificate, "--tls-key-file", self.certificate),
            *("--tls-ca-cert-file", self.ca, "--tls-auth-clients", "no", *options),
        )
        return self._exits.enter_context(server)

    def _node(self, *options):
        node = self._server("--requirepass", ADMIN, "--masterauth", ADMIN, "--repl-diskless-sync-delay", "0", *options)
        self.admin(node).execute_command("ACL", "SETUSER", "aloof", "on", f">{PASSWORD}", *GRANTS.split())
        self.nodes.append(node)
        return node

    def _url(self, topology, servers, path=""):
        hosts = ",".join(f"127.0.0.1:{server.port}" for server in servers)
        return f"rediss+{topology}://aloof:{quote(PASSWORD, safe='')}@{hosts}{path}?ssl_ca_certs={self.ca}"


class Cluster(Topology):
    """Three primaries."""

    def holder(self, key):
        slot = key_slot(key.encode())
        ranges = self.command(self.nodes[0], "SLOTS")
        [port] = [primary[1] for first, last, primary, *_ in ranges if first <= slot <= last]
        return next((node for node in self.nodes if node.port == port), None)

    def command(self, node, *words):
        return self.admin(node).execute_command("CLUSTER", *words)

    def add_replica(self, primary):
        replica = self._member()
        self._meet()
        self.command(replica, "REPLICATE", self.command(primary, "MYID"))
        for node in self.nodes:  # Those that vote have to know whose replica it is.
            wait_for(lambda node=node: self.command(node, "REPLICAS", self.command(primary, "MYID")))

    def set_patience(self, milliseconds):
        """Short only for a failover: on a busy machine, a node that is merely slow would count as failed."""
        for node in self.nodes:
            self.admin(node).config_set("cluster-node-timeout", milliseconds)

    def move(self, key, target):
        """Moves the key's slot as redis-cli does, and yields after each step."""
        source, slot = self.holder(key), key_slot(key.encode())
        self.command(target, "SETSLOT", slot, "IMPORTING", self.command(source, "MYID"))
        self.command(source, "SETSLOT", slot, "MIGRATING", self.command(target, "MYID"))
        yield
        while keys := self.command(source, "GETKEYSINSLOT", slot, 3):
            self.admin(source).migrate("127.0.0.1", target.port, keys, 0, 20_000, auth=ADMIN)
            yield
        for node in dict.fromkeys([target, source, *self.primaries()]):
            self.command(node, "SETSLOT", slot, "NODE", self.command(target, "MYID"))

    def _start(self):
        for at in range(3):
            first, beyond = (REDIS_CLUSTER_HASH_SLOTS * part // 3 for part in (at, at + 1))
            self.command(node := self._member(), "ADDSLOTSRANGE", first, beyond - 1)
            self.command(node, "SET-CONFIG-EPOCH", at + 1)
        self._meet()
        self.url = self._url("cluster", self.nodes[:2])

    def _member(self):
        return self._node(
            *("--cluster-enabled", "yes", "--cluster-port", str(free_port())),
            *("--cluster-replica-validity-factor", "0", "--cluster-allow-replica-migration", "no"),
        )

    def _meet(self):
        for one, other in combinations(self.nodes, 2):
            bus = self.admin(other).config_get("cluster-port")["cluster-port"]
            self.command(one, "MEET", "127.0.0.1", other.port, bus)
        self.await_agreement()

    def await_agreement(self):
        for node in self.nodes:
            wait_for(lambda node=node: b"cluster_state:ok" in self.command(node, "INFO"))
            wait_for(lambda node=node: b"handshake" not in self.command(node, "NODES"))


class Sentinels(Topology):
    """A primary named `main`, its replica, and sentinels that have a user of their own."""

    def __init__(self, folder, count=3):
        super().__init__(folder)
        self._count = count

    def holder(self, key):
        _, port = self.command(self.sentinels[0], "GET-MASTER-ADDR-BY-NAME", "main")
        return next((node for node in self.nodes if node.port == int(port)), None)

    def command(self, sentinel, *words):
        return self.admin(sentinel).execute_command("SENTINEL", *words)

    def set_patience(self, milliseconds):
        for sentinel in self.sentinels:
            wait_for(lambda it=sentinel: len(self.command(it, "SENTINELS", "main")) == self._count - 1)
            self.command(sentinel, "SET", "main", "down-after-milliseconds", milliseconds, "failover-timeout", 3000)

    def _start(self):
        primary = self._node()
        replica = self._node("--replicaof", "127.0.0.1", str(primary.port))
        wait_for(lambda: self.replication(replica)["master_link_status"] == "up")
        config = f"""
            sentinel monitor main 127.0.0.1 {primary.port} {self._count // 2 + 1}
            sentinel auth-pass main {ADMIN}
            requirepass {ADMIN}
            user watcher on >{SENTINEL_PASSWORD} {SENTINEL_GRANTS}
        """
        self.sentinels = [self._server("--sentinel", config=config) for _ in range(self._count)]
        own = f"&sentinel_username=watcher&sentinel_password={quote(SENTINEL_PASSWORD)}"
        self.url = self._url("sentinel", self.sentinels, "/main/0") + own
