"""Throwaway servers on loopback. REDIS_SERVER names the program, and MODULE the module."""

import os
import random
import socket
import subprocess
import time

import pytest
import redis


def wait_until(done):
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        try:
            if done():
                return
        except redis.RedisError:
            pass
        time.sleep(0.02)
    raise TimeoutError


def free_port():
    """The port and its cluster bus lie below the kernel's ephemeral range."""
    while True:
        port = random.randrange(11_000, 21_000)
        try:
            with (
                socket.create_server(("127.0.0.1", port)),
                socket.create_server(("127.0.0.1", port + 10_000)),
            ):
                return port
        except OSError:
            continue


class Server:
    def __init__(self, folder, config, *flags):
        self.port = free_port()
        folder = folder / str(self.port)
        folder.mkdir()
        module = "" if flags else f'loadmodule "{os.environ["MODULE"]}"\nsave ""\nrepl-diskless-sync-delay 0'
        (folder / "redis.conf").write_text(f"bind 127.0.0.1\nport {self.port}\n{module}\n{config}\n")
        program = [os.environ.get("REDIS_SERVER", "redis-server"), "./redis.conf", *flags]
        self.process = subprocess.Popen(program, cwd=folder, stdout=subprocess.DEVNULL)
        self.client = redis.Redis("127.0.0.1", self.port, protocol=2, decode_responses=True, retry=None)
        self.run = self.client.execute_command
        wait_until(self.client.ping)

    def kill(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def start(tmp_path):
    servers = []

    def start(config="", *flags):
        servers.append(Server(tmp_path, config, *flags))
        return servers[-1]

    yield start
    for server in servers:
        server.kill()


@pytest.fixture
def server(start):
    return start()


@pytest.fixture
def cluster(start):
    """Three primaries, then a replica of the first."""
    config = "cluster-enabled yes\ncluster-node-timeout 2000\ncluster-replica-validity-factor 0\nrepl-ping-replica-period 1"
    nodes = [start(config) for _ in range(4)]
    for index, node in enumerate(nodes):
        node.run("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
        if index < 3:
            node.run("CLUSTER", "ADDSLOTS", *range(16384 * index // 3, 16384 * (index + 1) // 3))
        for other in nodes[:index]:
            node.run("CLUSTER", "MEET", "127.0.0.1", other.port)
    wait_until(lambda: nodes[3].run("CLUSTER", "REPLICATE", nodes[0].run("CLUSTER", "MYID")))
    wait_until(
        lambda: all(
            "slave" in it.run("CLUSTER", "NODES") and "state:ok" in it.run("CLUSTER", "INFO") for it in nodes
        )
    )
    wait_until(lambda: nodes[3].client.info()["master_link_status"] == "up")
    return nodes
