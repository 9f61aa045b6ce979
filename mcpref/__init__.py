"""mcpref: a synchronous reference client for the Model Context Protocol."""
