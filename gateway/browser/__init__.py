"""Renders script shells in Chrome, whose only way out is the proxy."""
