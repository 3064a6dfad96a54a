"""What holds for the connections to each of the two ports. docs/access.md lists it."""

MAX_CONNECTIONS = 1000
PATIENCE_SECONDS = 10.0  # for a handshake, a request's headers, or the next part of its body
