"""A folder of skills, served by the official Python SDK: `python sdk_skills_server.py TRANSPORT FOLDER`."""

import sys

import uvicorn
from mcp.extensions.skills.server import Skills
from mcp.server.mcpserver import MCPServer
from sdk_server import Announcing

if __name__ == "__main__":
    uvicorn.Server = Announcing
    MCPServer("skills", extensions=[Skills(sys.argv[2])]).run(sys.argv[1].replace("_", "-"))
