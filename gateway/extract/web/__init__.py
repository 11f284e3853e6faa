"""Web pages: what a reader sees, which of it is the main content, and that as Markdown."""
