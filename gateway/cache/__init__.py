"""Stored copies of pages. Nothing here judges who may have one: the reader does."""
