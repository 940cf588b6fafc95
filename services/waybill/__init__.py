"""Waybill: a runtime for teams of AI agents."""
