"""Exa's API as functions from a request to a reply. Every door and command calls these."""
