workers: 3
tools:
  mcp_servers:
    - name: notes
      transport_mode: stdio
      command: [uvx, notes-server, --root, /data/field notes]
      env: { NOTES_LANG: en }
      tool_policies:
        import: { timeout_ms: 5m, retry_on: [] }
    - name: wiki
      transport_mode: auto
      url: https://wiki.example.org/v1/mcp
      headers: { Authorization: Bearer k3y }
      keep_alive: 2m15s
      policy:
        timeout_ms: 12000
        backoff_mult: 1.5
