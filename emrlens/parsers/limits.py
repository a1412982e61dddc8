"""How long a record can be."""

# A longer record goes on as a new event, so that memory stays bounded.
MAX_RECORD_LINES = 10_000
MAX_RECORD_BYTES = 2_000_000
# A single line can be longer than that. It is stored and searched whole, but only its start is analysed.
MAX_ANALYSED_CHARACTERS = 4_000_000
# Indented text under no header or trace, such as YAML, is cut sooner to keep search results readable.
MAX_LOOSE_LINES = 100
# How far an exception's message may run before its first frame.
MAX_MESSAGE_LINES = 200
