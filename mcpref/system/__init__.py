"""How not to hang: deadlines, threads, child processes and raw HTTP. Nothing here knows about MCP."""
