"""The running gateway: its listeners, its chores, reloads and the way it stops."""
