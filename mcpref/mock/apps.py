"""A small app (MCP Apps, `io.modelcontextprotocol/ui`): a web page that a host shows beside a tool's result.

The tool names the page in its `_meta`, and the host reads it as a resource. The two then talk JSON-RPC through
`postMessage`. A client without the extension uses the tool as any other.
"""

from __future__ import annotations

from .addition import Addition
from .call import Call, Resource, Tool
from .demo import COLOURS, READ_ONLY, schema
from .revisions import Json

URI = "ui://mock/swatch"
TOOL = "swatch"
_PAGE = """\
<!DOCTYPE html>
<html lang="en">
<head><meta charset="utf-8"><title>Swatch</title></head>
<body>
<p id="swatch" style="border-left: 3em solid transparent; padding: 1em">No colour yet.</p>
<script>
const send = (message) => parent.postMessage({jsonrpc: "2.0", ...message}, "*");
addEventListener("message", ({source, data}) => {
  if (source !== parent) return;
  if (data.method === "ui/notifications/tool-result" && data.params.structuredContent) {
    const swatch = document.getElementById("swatch");
    swatch.textContent = swatch.style.borderColor = data.params.structuredContent.code;
  } else if (data.method && "id" in data) {
    const isKnown = ["ping", "ui/resource-teardown"].includes(data.method);
    send({id: data.id, ...(isKnown ? {result: {}} : {error: {code: -32601, message: "Method not found"}})});
  } else if (data.id === 1 && data.result) {
    send({method: "ui/notifications/initialized"});
  }
});
const appInfo = {name: "swatch", version: "1.0.0"};
send({id: 1, method: "ui/initialize", params: {protocolVersion: "2026-01-26", appInfo, appCapabilities: {}}});
</script>
</body>
</html>
"""


def _swatch(call: Call) -> Json:
    return {"code": COLOURS[call.arguments.get("colour", "blue")]}


ADDITION = Addition(
    tools=[
        Tool(
            TOOL,
            _swatch,
            description="Give a colour's code, and show the colour in an app.",
            inputSchema=schema(colour={"type": "string", "enum": list(COLOURS), "default": "blue"}),
            annotations=READ_ONLY,
            _meta={"ui": {"resourceUri": URI, "visibility": ["model", "app"]}},
        )
    ],
    resources=[
        Resource(URI, _PAGE, name="swatch", mimeType="text/html;profile=mcp-app", _meta={"ui": {"prefersBorder": True}})
    ],
    extensions={"io.modelcontextprotocol/ui": {}},
)
