"""What a stdio server inherits."""

import json
import sys

import pytest

import mcpref

DAEMONS = """
    DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG DOCKER_CERT_PATH DOCKER_TLS_VERIFY CONTAINER_HOST CONTAINER_CONNECTION
    CONTAINERD_ADDRESS COLIMA_HOME XDG_RUNTIME_DIR XDG_CONFIG_HOME DISPLAY XAUTHORITY WAYLAND_DISPLAY
    DBUS_SESSION_BUS_ADDRESS
""".split()
CREDENTIALS = """
    DOCKER_AUTH_CONFIG DOCKER_PASSWORD DOCKER_CUSTOM_HEADERS DOCKER_CONTENT_TRUST_ROOT_PASSPHRASE CONTAINER_PASSPHRASE
    XDG_ACTIVATION_TOKEN SSH_AUTH_SOCK KUBECONFIG GITHUB_TOKEN
""".split()


@pytest.fixture
def environment(tmp_path):
    def of_a_child(**options):
        code = "import json, os, sys; open(sys.argv[1], 'w').write(json.dumps(dict(os.environ))); sys.exit(7)"
        command = [sys.executable, "-I", "-S", "-c", code, str(tmp_path / "env")]
        with pytest.raises(mcpref.TransportError, match="code 7"):
            mcpref.connect(command, protocol_version="2025-11-25", **options)
        return json.loads((tmp_path / "env").read_text())

    return of_a_child


def test_the_addresses_of_daemons_are_inherited_and_credentials_are_not(environment, monkeypatch):
    for name in DAEMONS + CREDENTIALS:
        monkeypatch.setenv(name, "ssh://me@example.invalid:22/ours")
    seen = environment(env={"DISPLAY": "given"})
    assert {name for name, value in seen.items() if value.endswith("/ours")} == set(DAEMONS) - {"DISPLAY"}
    assert seen["DISPLAY"] == "given"


def test_an_address_with_a_password_is_withheld_with_a_warning(environment, monkeypatch, caplog):
    address = "ssh://me:hunter2@example.invalid/run/podman.sock"
    monkeypatch.setenv("CONTAINER_HOST", address)
    assert environment(env={"CONTAINER_HOST": address})["CONTAINER_HOST"] == address and not caplog.text
    assert "CONTAINER_HOST" not in environment()
    assert "CONTAINER_HOST has a password" in caplog.text and "hunter2" not in caplog.text
