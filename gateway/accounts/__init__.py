"""Who may call: keys, and the identities that they stand for."""
