"""Agents that live elsewhere, and speak A2A. Only their runners import the SDK."""
