"""The checks: one module for each page of the specification, imported in the order in which they are listed."""

from importlib import import_module

PAGES = {
    "lifecycle": "Lifecycle",
    "discovery": "Discovery",
    "versioning": "Versioning",
    "ping": "Ping",
    "tools": "Tools",
    "tool_calls": "Tool calls",
    "eras": "Both eras",
    "resources": "Resources",
    "prompts": "Prompts",
    "completion": "Completion",
    "logging": "Logging",
    "pagination": "Pagination",
    "caching": "Caching",
    "subscriptions": "Subscriptions",
    "progress": "Progress",
    "cancellation": "Cancellation",
    "mrtr": "Multi round-trip requests",
    "elicitation": "Elicitation",
    "tasks": "Tasks",
    "base": "Base protocol",
    "meta": "Error codes, metadata and icons",
    "schema": "Schema",
    "stdio": "stdio",
    "http": "Streamable HTTP",
    "sessions": "Streamable HTTP: sessions and resumption",
    "headers": "Streamable HTTP: request metadata",
    "sse": "HTTP with SSE",
    "authorization": "Authorization",
    "portability": "Portability",
    "skills": "Skills: entries",
    "skills_files": "Skills: files",
    "skills_directories": "Skills: directories",
    "task_extension": "Tasks extension: the life of a task",
    "task_negotiation": "Tasks extension: negotiation and errors",
    "apps": "Apps",
}

for _page in PAGES:
    import_module(f".{_page}", __name__)
