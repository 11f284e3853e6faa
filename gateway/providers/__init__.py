"""Outside services. Each is reached through the guarded client, under a grant of its origin."""
