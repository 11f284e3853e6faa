"""Bytes to a Markdown document. No network, and nothing else of ours."""
