"""Middleware for a hub: trace context, metrics, and approval before a destructive tool.

    metrics = Metrics()
    hub = mcpref.Hub(servers, middleware=[tracing(tracer), metrics, approval(ask)])

A middleware is given a call and `proceed`, which runs the rest of the list and then all the hub's attempts. It runs on
the thread of each call, so any state of its own needs a lock. Only `tracing` needs a package, `opentelemetry-api`.
"""

import collections
import dataclasses
import threading
import time

import mcpref


def approval(ask):
    """Run a destructive tool only if `ask(call)` returns True. Hints are the server's own claims, so trust it first."""

    def approve(call, proceed):
        if is_destructive(call.descriptor) and ask(call) is not True:
            # A tool loop hands an mcpref.Error back to its model, which can then try something else.
            raise mcpref.Error(f"The user did not approve this call of {call.descriptor.name}, so it was not run.")
        return proceed(call)

    return approve


def is_destructive(descriptor):
    """By the specification's defaults, a tool is destructive unless it says that it is not, or that it only reads."""
    hints = descriptor.annotations
    is_harmless = hints.get("readOnlyHint") is True or hints.get("destructiveHint") is False
    return descriptor.kind == "tool" and not is_harmless


class Metrics:
    """Counts `calls`, `failures` and `seconds`, each by (tool, tenant)."""

    def __init__(self):
        self.calls, self.failures, self.seconds = collections.Counter(), collections.Counter(), collections.Counter()
        self._lock = threading.Lock()

    def __call__(self, call, proceed):
        key = (call.descriptor.name, call.identity.tenant if call.identity else None)
        started, failed = time.monotonic(), True
        try:
            result = proceed(call)
            failed = result.is_error  # With `raise_on_error=False`, a tool's failure is a result.
            return result
        finally:
            with self._lock:
                self.calls[key] += 1
                self.failures[key] += failed
                self.seconds[key] += time.monotonic() - started


def tracing(tracer):
    """Give each call a span of this OpenTelemetry tracer, and let the server continue the trace."""
    from opentelemetry.trace import SpanKind, StatusCode
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    def trace(call, proceed):
        with tracer.start_as_current_span(call.descriptor.name, kind=SpanKind.CLIENT) as span:
            # MCP reserves `traceparent` and `tracestate` in `_meta` for this (2026-07-28, base protocol, "_meta").
            meta = dict(call.meta)
            TraceContextTextMapPropagator().inject(meta)
            result = proceed(dataclasses.replace(call, meta=meta))
            if result.is_error:  # The span notices an exception by itself.
                span.set_status(StatusCode.ERROR)
            return result

    return trace
