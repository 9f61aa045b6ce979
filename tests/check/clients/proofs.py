"""For each check of a client, the faults of the test client that break it, and the scene in which they are tried."""

from typing import NamedTuple

LEGACY, MODERN = "2025-11-25", "2026-07-28"


class Scene(NamedTuple):
    revision: str = LEGACY
    transport: str = "streamable_http"
    script: str = "everything"  # A method of the client.
    server_fault: str = ""  # It brings about what the client has to cope with.
    has_roots: bool = True
    login: bool = False


OLD, NEW = Scene(), Scene(MODERN)
OLD_STDIO, NEW_STDIO = Scene(transport="stdio"), Scene(MODERN, "stdio")
PINGED = Scene(script="linger", server_fault="server-requests")
ASKED_FOR_ROOTS = Scene(script="little", server_fault="asks-undeclared", has_roots=False)
EXPIRING = Scene(script="little", server_fault="sessions-always-expire")
POLLING = Scene(script="linger", server_fault="sse-polling")
LOGGED_IN = Scene(script="little", login=True)

PROOFS = {
    "client.json": {"indented-json": OLD_STDIO},
    "client.utf-8": {"latin-1": OLD},
    "client.envelope": {"no-jsonrpc": NEW, "null-params": OLD},
    "client.id-form": {"notification-with-id": OLD, "null-id": OLD, "request-without-id": OLD},
    "client.request-ids": {"one-id": Scene(script="little")},
    "client.pending-ids": {"reuses-a-pending-id": NEW_STDIO},
    "client.batches": {"batch": OLD},
    "client.responses": {"answers-twice": OLD, "answers-a-notification": OLD, "unasked-response": NEW_STDIO},
    "client.initialize-first": {"no-initialize": OLD},
    "client.initialized": {"no-initialized": OLD, "misnamed-initialized": OLD},
    "client.initialized-first": {"late-initialized": OLD},
    "client.waits-for-initialize": {"does-not-wait": OLD_STDIO},
    "client.version": {"own-version-number": OLD},
    "client.unsupported-version": {
        "ignores-the-version": Scene(script="little", server_fault="unknown-legacy-version")
    },
    "client.methods": {"ping-in-2026": NEW},
    "client.meta-required": {"no-meta": NEW, "no-capabilities-in-meta": NEW},
    "client.meta-info": {"nameless": NEW},
    "client.meta-keys": {"odd-meta-key": OLD},
    "client.trace-context": {"odd-traceparent": NEW},
    "client.extension-names": {"unprefixed-extension": NEW},
    "client.params": {"no-client-info": OLD, "number-as-argument": NEW},
    "client.spelling": {"snake-case": NEW, "args-for-arguments": Scene(script="little")},
    "client.method-names": {"misspelt-method": Scene(script="little"), "method-of-a-server": OLD},
    "client.server-capabilities": {"asks-for-undeclared": OLD},
    "client.own-capabilities": {"silent-about-root-changes": OLD, "gives-undeclared-roots": ASKED_FOR_ROOTS},
    "client.serves-declared": {"declares-but-does-not-sample": OLD},
    "client.no-roots": {"odd-refusal": ASKED_FOR_ROOTS},
    "client.elicitation-mode": {
        "accepts-any-mode": Scene(script="visit_a_url", server_fault="input-without-capability")
    },
    "client.answers": {"deaf": PINGED},
    "client.ping": {"pong": PINGED},
    "client.results": {"no-model": NEW},
    "client.form-content": {"wrong-form": NEW},
    "client.root-uris": {"path-as-root": OLD},
    "client.tool-choice": {"ignores-tool-choice": OLD},
    "client.retry-id": {"retries-with-the-same-id": NEW},
    "client.request-state": {"alters-state": NEW, "drops-state": NEW},
    "client.retry-scope": {"drops-arguments": NEW},
    "client.input-responses": {"own-answer-keys": NEW},
    "client.cancellation": {"cancels-by-string": OLD, "cancels-unknown": NEW_STDIO},
    "client.cancel-initialize": {"cancels-initialize": OLD},
    "client.progress-tokens": {"one-progress-token": OLD},
    "client.progress": {"own-progress-token": OLD},
    "client.cursors": {"alters-cursor": NEW},
    "client.task-support": {"always-a-task": OLD, "never-a-task": OLD},
    "client.task-cancel": {"cancels-a-task-by-notification": OLD},
    "client.task-answers": {"forgets-task": OLD},
    "client.task-requests": {"task-in-meta": OLD},
    "client.task-polling": {"polls-without-pause": OLD},
    "client.post": {"puts-a-message": OLD},
    "client.accept": {"accepts-only-json": NEW},
    "client.content-type": {"posts-a-form": OLD},
    "client.version-header": {"no-version-header": OLD},
    "client.negotiated-header": {"other-version-header": OLD},
    "client.standard-headers": {"no-method-header": NEW, "other-name-header": NEW},
    "client.param-headers": {"no-param-header": NEW, "unencoded-param-header": NEW},
    "client.session-id": {"no-session-id": OLD},
    "client.new-session": {"stays-in-a-lost-session": EXPIRING, "keeps-the-old-session-id": EXPIRING},
    "client.last-event-id": {"made-up-event-id": POLLING},
    "client.retry-wait": {"resumes-at-once": POLLING},
    "client.sse-endpoint": {"posts-to-the-stream": Scene("2024-11-05", "sse")},
    "client.token-in-url": {"token-in-url": LOGGED_IN},
    "client.token-every-time": {"delete-without-token": LOGGED_IN},
}
