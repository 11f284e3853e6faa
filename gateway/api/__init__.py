"""The API and admin listeners: thin translations between a wire format and the core."""
