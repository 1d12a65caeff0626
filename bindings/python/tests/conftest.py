import json
import socket
import subprocess
from pathlib import Path

import pytest
from subgrant import Keyring, Store, Verifier


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SUBGRANT_HOME", str(tmp_path_factory.mktemp("home")))
    monkeypatch.delenv("SUBGRANT_STORE", raising=False)


@pytest.fixture(scope="session")
def package():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def run():
    def run(*command, stdin="", status=0, **options):
        done = subprocess.run(command, input=stdin, capture_output=True, text=True, **options)
        assert done.returncode == status, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def build_folder(run, package):
    metadata = run("cargo", "metadata", "--format-version=1", "--no-deps", cwd=package)
    return Path(json.loads(metadata)["target_directory"])


@pytest.fixture
def keyring():
    return Keyring.generate()


@pytest.fixture
def mint(keyring):
    defaults = {"subject": "alice", "agent": "lead", "scopes": ["*"], "ttl": "1h"}
    return lambda **terms: keyring.mint(**defaults | terms)


@pytest.fixture
def store():
    return Store.memory()


@pytest.fixture
def verifier(keyring, store):
    return Verifier(keyring, store)


@pytest.fixture
def redis(tmp_path):
    """The URL of a real server."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--appendonly", "yes"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert any("Ready to accept" in line for line in server.stdout)
            yield f"redis://127.0.0.1:{port}"
        finally:
            server.kill()
