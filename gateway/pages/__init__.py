"""URL to document: fetch through the guard, then extract in a worker."""
