"""Properties of the parsers. A target is a module with `check(data)`, `SEEDS` and `WORDS`."""

TARGETS = ("destinations", "forwarding", "openings", "journal", "providers", "extraction")
