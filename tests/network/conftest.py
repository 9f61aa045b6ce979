from tests.network.support import ca, https, mock, pem, plain_environment, running, system_store  # noqa: F401
