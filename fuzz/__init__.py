"""Properties of the parsers. A target is a module with `check(data)`, `SEEDS` and `WORDS`."""

TARGETS = (
    "destinations",
    "forwarding",
    "replies",
    "openings",
    "journal",
    "providers",
    "extraction",
    "office",
)
