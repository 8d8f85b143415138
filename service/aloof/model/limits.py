"""The stated limits. docs/api.md lists them for users."""

BODY_BYTES = 64 * 2**20
EXPANDED_BYTES = 16 * 2**20  # Of telemetry. Its messages take many times their size once they are decoded.
CONFIG_BYTES = 2**20
ROWS = 1_000_000
FIELDS = 2_048
CELLS = 8_000_000
NAME_LENGTH = 256
TEXT_LENGTH = 4_096
GRAPH_EDGES = 128
NESTING = 32
ENTITIES = 1_000_000
SHARDS = 256
WINDOW_SIZE = 2_000_000
NEIGHBOURS = 1_000
LINKS = 50_000_000
HISTORY_PAGE = 200_000
EVENT_PAGE = 10_000
INCIDENT_PAGE = 1_000
RESOLVED_INCIDENTS = 1_000
MUTES = 100

# Squares and sums of such values still fit a float64.
MAGNITUDE = 1e100
