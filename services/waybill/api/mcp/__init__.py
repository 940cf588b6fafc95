"""Waybill as an MCP server: tools for runs, and for taking part in them as one of the team."""
