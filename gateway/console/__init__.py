"""The operator's console: its pages, and the JSON under /admin/ that they draw on."""
