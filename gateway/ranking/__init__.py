"""Which words and passages of a text matter, with no model and no I/O."""
