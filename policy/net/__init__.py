"""The only code that opens outbound sockets: each one judged, recorded and then dialled."""
