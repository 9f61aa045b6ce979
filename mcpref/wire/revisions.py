"""The revisions of the protocol, oldest first, and the names that the protocol reserves in `_meta`."""

# A session opens with `initialize`.
LEGACY = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
# There is no session: every request says which revision it speaks.
MODERN = ("2026-07-28",)
REVISIONS = LEGACY + MODERN

PROTOCOL_VERSION = "io.modelcontextprotocol/protocolVersion"
CLIENT_INFO = "io.modelcontextprotocol/clientInfo"
CLIENT_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
LOG_LEVEL = "io.modelcontextprotocol/logLevel"
SERVER_INFO = "io.modelcontextprotocol/serverInfo"
SUBSCRIPTION_ID = "io.modelcontextprotocol/subscriptionId"
RELATED_TASK = "io.modelcontextprotocol/related-task"  # 2025-11-25 only.

TASKS_EXTENSION = "io.modelcontextprotocol/tasks"

LOG_LEVELS = ("debug", "info", "notice", "warning", "error", "critical", "alert", "emergency")
