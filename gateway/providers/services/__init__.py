"""One small adapter for each search service."""
