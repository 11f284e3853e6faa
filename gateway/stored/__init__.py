"""The built-in search provider: sites that were crawled, and their full-text index."""
