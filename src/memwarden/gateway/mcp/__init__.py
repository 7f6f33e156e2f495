"""MCP over Streamable HTTP. A tool call is judged and filtered as any other call is."""
