"""The environment variables of a child process.

A child inherits only what is listed here, so that one server's secrets do not reach the next. The lists have settings
and addresses. They have no token or key, and no agent that signs for the user, such as SSH_AUTH_SOCK.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from ..trace import log

_BASIC = """
    PATH HOME USER LOGNAME SHELL TERM LANG LANGUAGE TZ TMPDIR TEMP TMP
    HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE
    NODE_EXTRA_CA_CERTS
""".split()

_WINDOWS = """
    ALLUSERSPROFILE APPDATA COMMONPROGRAMFILES COMMONPROGRAMFILES(X86) COMMONPROGRAMW6432 COMPUTERNAME COMSPEC HOMEDRIVE
    HOMEPATH LOCALAPPDATA NUMBER_OF_PROCESSORS OS PATHEXT PROCESSOR_ARCHITECTURE PROGRAMDATA PROGRAMFILES
    PROGRAMFILES(X86) PROGRAMW6432 PSMODULEPATH PUBLIC SYSTEMDRIVE SYSTEMROOT USERDOMAIN USERNAME USERPROFILE WINDIR
""".split()

# Without these, a container or desktop tool finds another daemon than it does in the user's terminal, or none.
_DAEMONS = """
    DOCKER_HOST DOCKER_CONTEXT DOCKER_CONFIG DOCKER_CERT_PATH DOCKER_TLS DOCKER_TLS_VERIFY DOCKER_API_VERSION
    CONTAINER_HOST CONTAINER_CONNECTION CONTAINER_SSHKEY CONTAINERS_CONF CONTAINERS_REGISTRIES_CONF
    CONTAINERS_STORAGE_CONF PODMAN_CONNECTIONS_CONF CONTAINERD_ADDRESS CONTAINERD_NAMESPACE BUILDKIT_HOST
    COLIMA_HOME COLIMA_PROFILE LIMA_HOME LIMA_INSTANCE
    XDG_RUNTIME_DIR XDG_CONFIG_HOME XDG_CONFIG_DIRS XDG_DATA_HOME XDG_DATA_DIRS XDG_STATE_HOME XDG_CACHE_HOME
    XDG_CURRENT_DESKTOP XDG_SESSION_TYPE DISPLAY XAUTHORITY WAYLAND_DISPLAY DBUS_SESSION_BUS_ADDRESS
    DBUS_SYSTEM_BUS_ADDRESS PULSE_SERVER WSL_INTEROP WSL_DISTRO_NAME
""".split()

_INHERITED = {*_BASIC, *_WINDOWS, *_DAEMONS}
_URL_WITH_PASSWORD = re.compile(r"\w+://[^/:@]*:[^/@]+@")


def child_environment(given: Mapping[str, str]) -> dict[str, str]:
    """What a child inherits, with the `given` variables on top."""
    variables = {}
    for name, value in os.environ.items():
        if name.upper() in _DAEMONS and _URL_WITH_PASSWORD.match(value):
            if name not in given:
                log.warning("%s has a password in it, so a server gets it only if its env names it", name)
        elif name.upper() in _INHERITED or name.startswith("LC_"):
            variables[name] = value
    variables.update(given)
    if os.name == "nt":
        # Names ignore case there. Given both `PATH` and `Path`, a child could read either, so only the last one stays.
        return dict({name.upper(): (name, value) for name, value in variables.items()}.values())
    return variables
