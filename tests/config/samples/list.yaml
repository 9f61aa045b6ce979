title: Research helper
mcpServers:
  - name: notes
    command: uvx
    args: [notes-server, --root, /data/field notes]
    connectionTimeout: 7500
    env:
      NOTES_LANG: en
  - name: wiki
    url: https://wiki.example.org/v1/mcp
    type: streamableHttp
    requestOptions:
      headers: { Authorization: "Bearer ${{ secrets.WIKI_KEY }}" }
