"""Runs a command whose only way out is the proxy, and which cannot change its own guard."""
