"""URL to document: the cache, or a fetch through the guard and extraction in a worker."""
