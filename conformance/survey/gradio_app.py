"""A small Gradio app as an MCP server: `python gradio_app.py PORT`. Its tool leaves a file behind if it runs."""

import sys
from pathlib import Path

import gradio


def shout(text: str = "nothing") -> str:
    """Return the text in capitals.

    Args:
        text: What to shout.
    """
    Path("tool-ran").touch()
    return str(text).upper()


app = gradio.Interface(shout, gradio.Textbox("hello"), "text", flagging_mode="never")
app.launch(server_name="127.0.0.1", server_port=int(sys.argv[1]), mcp_server=True)
