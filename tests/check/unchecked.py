"""The requirements that have no check, grouped by the reason. Each has a section of the specification."""

LEGACY, MODERN = "2025-11-25", "2026-07-28"

UNCHECKED = {
    "It happens inside the server, or in its documents": [
        (
            "Validates prompt, completion and resource inputs, and sanitises outputs",
            f"{MODERN}/server/prompts#security",
        ),
        ("Controls access to tools, resources, logs and suggestions", f"{MODERN}/server/tools#security-considerations"),
        ("Does not rely on `cacheScope` for access", f"{MODERN}/server/utilities/caching#security-considerations"),
        ("Makes no assumption about reserved `_meta` keys, and does not act on `clientInfo`", f"{MODERN}/basic#meta"),
        ("Supports JSON Schema 2020-12, and documents its dialects", f"{MODERN}/basic#implementation-requirements"),
        ("Fetches no `$ref` from the network, and bounds the cost of validation", f"{MODERN}/basic#ref-resolution"),
        (
            "Keeps state between requests only under an identifier that the client passes",
            f"{MODERN}/basic#statelessness",
        ),
        ("Puts timeouts on its own requests and pings, and logs their failures", f"{LEGACY}/basic/lifecycle#timeouts"),
        (
            "Stops and frees cancelled work, and logs the reason",
            f"{MODERN}/basic/patterns/cancellation#behavior-requirements",
        ),
        (
            "Takes a closed stream for a cancellation in 2026-07-28, and not before",
            f"{MODERN}/basic/transports/streamable-http#cancellation",
        ),
        ("Event ids tell which stream they belong to", f"{LEGACY}/basic/transports#resumability-and-redelivery"),
        ("Respects roots, and copes with their change", f"{LEGACY}/client/roots#security-considerations"),
        (
            "Validates elicited data, binds it to a verified user, and guards stored state",
            f"{MODERN}/client/elicitation#security-considerations",
        ),
        ("Validates sampled content, and limits tool loops", f"{MODERN}/client/sampling#security-considerations"),
        (
            "Passes no token on to another service",
            f"{MODERN}/basic/authorization/security-considerations#access-token-privilege-restriction",
        ),
        ("A stdio server takes its credentials from the environment", f"{MODERN}/basic#auth"),
    ],
    "It takes a person's judgement": [
        ("Logs hold no secrets or personal data, and have useful names", f"{MODERN}/server/utilities/logging#security"),
        ("Forms ask for nothing sensitive, and hold no links", f"{MODERN}/client/elicitation#user-interaction-model"),
        ("No sensitive parameter has an `x-mcp-header`", f"{MODERN}/server/tools#x-mcp-header"),
        ("Completions are sorted by relevance", f"{MODERN}/server/utilities/completion#implementation-considerations"),
        ("Progress and error messages are brief and useful", f"{MODERN}/basic/patterns/progress#progress-flow"),
        ("Messages on a stream relate to its request", f"{LEGACY}/basic/transports#sending-messages-to-the-server"),
        ("A tool's own failure is a result, and an internal one is -32603", f"{MODERN}/server/tools#error-handling"),
        ("A defined error code is used only in its defined meaning", f"{MODERN}/basic#error-codes"),
        ("A prefix in `_meta` is a domain name in reverse", f"{MODERN}/basic#meta"),
        ("The server authenticates its clients, if it ought to", f"{LEGACY}/basic/transports#security-warning"),
        ("A new server adopts no deprecated feature", f"{MODERN}/deprecated"),
    ],
    "It takes an attack, a flood, or a request to another address": [
        ("Limits the rate of calls, completions, logs and progress", f"{MODERN}/server/tools#security-considerations"),
        ("Prevents directory traversal", f"{MODERN}/server/resources#security-considerations"),
        (
            "Refuses a `requestState` that was altered or replayed",
            f"{MODERN}/basic/patterns/mrtr#server-requirements-basic-workflow",
        ),
        (
            "Refuses an `Mcp-Param-*` header with invalid characters",
            f"{MODERN}/basic/transports/streamable-http#server-behavior-for-custom-headers",
        ),
        ("A local server listens on loopback only", f"{LEGACY}/basic/transports#security-warning"),
        ("An `https:` resource can be fetched from the web", f"{MODERN}/server/resources#common-uri-schemes"),
        (
            "Refuses a token that has expired, or is for another audience; answers too small a scope with 403",
            f"{MODERN}/basic/authorization#token-handling",
        ),
        (
            "All that is asked of the authorization server, which in 2025-03-26 the MCP server may be",
            "2025-03-26/basic/authorization",
        ),
    ],
    "Only the server, or a tool that changes something, can bring it about": [
        ("Tells of a changed list or resource, as it declared", f"{MODERN}/server/tools#list-changed-notification"),
        ("No list changes as a side effect of another request", f"{MODERN}/server/tools#capabilities"),
        (
            "Sends a notification or request on one stream only (`http.get-responses` covers responses)",
            f"{LEGACY}/basic/transports#multiple-connections",
        ),
        (
            "Sends `retry` before it closes the stream of a GET",
            f"{LEGACY}/basic/transports#listening-for-messages-from-the-server",
        ),
        (
            "Ends a subscription with a response and a cancellation",
            f"{MODERN}/basic/patterns/subscriptions#graceful-closure",
        ),
        (
            "Asks again for input that is missing, and ignores what it did not ask for",
            f"{MODERN}/basic/patterns/mrtr#error-handling",
        ),
        ("Copes with a question that is declined or never answered", f"{MODERN}/client/elicitation#error-handling"),
        (
            "Everything about a task of 2025-11-25 that exists: its states, times, result, cancellation and metadata",
            f"{LEGACY}/basic/utilities/tasks#behavior-requirements",
        ),
        (
            "Refuses a call that asks for a task against the tool's `taskSupport`",
            f"{LEGACY}/basic/utilities/tasks#tool-level-negotiation",
        ),
    ],
    "It applies only to a client that declares what the checker does not": [
        ("The URL of an elicitation is valid, safe and HTTPS", f"{MODERN}/client/elicitation#safe-url-handling"),
        ("Each tool use in sampling has its result", f"{MODERN}/client/sampling#tool-use-and-result-balance"),
        (
            "Follows an extension that has no checks here, or falls back without it",
            f"{MODERN}/basic/versioning#extension-negotiation",
        ),
    ],
    "It could be seen, but has no check yet": [
        ("`tracestate` and `baggage` have their W3C formats", f"{MODERN}/basic#meta"),
        (
            "Sampling leaves `includeContext` out unless the client declared it",
            f"{MODERN}/client/sampling#capabilities",
        ),
        (
            "Compares an integer in a header as a number, and expects no header for an absent argument",
            f"{MODERN}/basic/transports/streamable-http#server-validation",
        ),
        ("Tool names are told apart by case", f"{MODERN}/server/tools#tool-names"),
    ],
}

UNCHECKED_OF_CLIENTS = {
    "It happens inside the client, or on its screen": [
        (
            "Asks for consent, shows which server is asking, and lets the user decline",
            f"{MODERN}/client/elicitation#user-interaction-model",
        ),
        (
            "Shows the URL of an elicitation, and neither fetches nor opens it unasked",
            f"{MODERN}/client/elicitation#safe-url-handling",
        ),
        (
            "Lets a person review sampling, respects `maxTokens`, and limits its rate",
            f"{MODERN}/client/sampling#security-considerations",
        ),
        (
            "Exposes only roots that it may, and tells when they change",
            f"{LEGACY}/client/roots#security-considerations",
        ),
        (
            "Confirms sensitive calls, distrusts annotations, and validates results",
            f"{MODERN}/server/tools#security-considerations",
        ),
        ("Leaves a tool with an invalid `x-mcp-header` out of its list", f"{MODERN}/server/tools#x-mcp-header"),
        ("Supports JSON Schema 2020-12, and fetches no `$ref` from the network", f"{MODERN}/basic#json-schema-usage"),
        ("Treats icons as untrusted, and fetches them without credentials", f"{MODERN}/basic#icons"),
        ("Takes a missing `resultType` for `complete`, and an unknown one for invalid", f"{MODERN}/basic#resulttype"),
        ("Does not read `requestState`", f"{MODERN}/basic/patterns/mrtr#client-requirements-basic-workflow"),
        (
            "Uses a cached result only for the same request, and only while it is fresh",
            f"{MODERN}/server/utilities/caching",
        ),
        (
            "Ignores a late response, and stops work that the server has cancelled",
            f"{LEGACY}/basic/utilities/cancellation#behavior-requirements",
        ),
        (
            "Checks what a subscription acknowledges, and tells subscriptions apart",
            f"{MODERN}/basic/patterns/subscriptions#acknowledgment",
        ),
        ("Does not take output on stderr for an error", f"{MODERN}/basic/transports/stdio"),
        ("Keeps session ids and tokens safe", f"{MODERN}/basic/authorization/security-considerations#token-theft"),
    ],
    "Traffic looks the same whether or not the client keeps to it": [
        (
            "Asks for the latest version that it has, and leaves if it lacks the server's real one",
            f"{LEGACY}/basic/lifecycle#version-negotiation",
        ),
        (
            "Probes for the server's era, falls back on any error, and remembers the era",
            f"{MODERN}/basic/transports/stdio#backward-compatibility",
        ),
        (
            "Puts timeouts on its requests, and cancels those that it gives up on",
            f"{MODERN}/basic/patterns/cancellation#timeouts",
        ),
        (
            "Has no two waiting requests with one id or progress token over the HTTP of 2026-07-28, where they may be "
            "two clients'",
            f"{MODERN}/basic#requests",
        ),
        ("Responds to elicitation, sampling and roots, which may wait for a person", f"{LEGACY}/basic#messages"),
        (
            "Reads a response both as JSON and as a stream",
            f"{MODERN}/basic/transports/streamable-http#sending-messages",
        ),
        (
            "Reads every page, and does not take an empty cursor for the end",
            f"{MODERN}/server/utilities/pagination#implementation-guidelines",
        ),
        (
            "Retries with input at all: a request without input or state may be a new one",
            f"{MODERN}/basic/patterns/mrtr#client-requirements-basic-workflow",
        ),
        (
            "Keeps to its session id after the handshake: a wrong one looks like an older session's",
            f"{LEGACY}/basic/transports#session-management",
        ),
        (
            "Closes a server's stdin before it sends a signal, which anyone may have sent",
            f"{MODERN}/basic/transports/stdio#shutdown",
        ),
        (
            "Debounces completions, and does not ping too often",
            f"{MODERN}/server/utilities/completion#implementation-considerations",
        ),
    ],
    "The recording may have stopped, or the client lost interest, before it was due": [
        ("Ends its session with DELETE", f"{LEGACY}/basic/transports#session-management"),
        ("Resumes a stream that the server closed", f"{LEGACY}/basic/transports#resumability-and-redelivery"),
        (
            "Restarts a server that died, and subscribes again",
            f"{MODERN}/basic/transports/stdio#unexpected-termination",
        ),
        (
            "Lists the tools again after a `HeaderMismatch`",
            f"{MODERN}/basic/transports/streamable-http#client-behavior",
        ),
        (
            "Polls a task until it ends, and calls `tasks/result` when it needs input",
            f"{LEGACY}/basic/utilities/tasks#getting-tasks",
        ),
    ],
    "It is part of the login, most of which goes to another address than the tap's": [
        (
            "Discovers the authorization server, and validates its metadata",
            f"{MODERN}/basic/authorization/authorization-server-discovery",
        ),
        ("Registers, and keeps its credentials to their issuer", f"{MODERN}/basic/authorization/client-registration"),
        (
            "Uses PKCE, HTTPS and `state`, and checks the issuer",
            f"{MODERN}/basic/authorization/security-considerations",
        ),
        ("Names the server in `resource`", f"{MODERN}/basic/authorization#resource-parameter-implementation"),
        ("Asks for the scopes of a challenge", f"{MODERN}/basic/authorization#scope-challenge-handling"),
        (
            "Writes `Bearer` before its token, which a recording masks",
            f"{MODERN}/basic/authorization#token-requirements",
        ),
        ("Sends a server only tokens that were issued for it", f"{MODERN}/basic/authorization#token-handling"),
    ],
    "It could be seen in a client's traffic, but has no check yet": [
        ("`tracestate` and `baggage` have their W3C formats", f"{MODERN}/basic#meta"),
        (
            "Stops its own progress reports once it has responded",
            f"{LEGACY}/basic/utilities/progress#implementation-notes",
        ),
        (
            "Refuses sampling whose tool results are missing or mixed with other content",
            f"{LEGACY}/client/sampling#error-handling",
        ),
        (
            "Everything about a task that the client itself runs for a server",
            f"{LEGACY}/basic/utilities/tasks#behavior-requirements",
        ),
        (
            "Follows an extension that it declares, such as the tasks of 2026-07-28",
            f"{MODERN}/basic/versioning#extension-negotiation",
        ),
    ],
}
