"""The stated limits on what is read. docs/sending.md and docs/files.md list them."""

MIB = 2**20

MAX_REQUEST_BYTES = 64 * MIB  # as sent, and again after decompression
MAX_DECODED_BYTES = 256 * MIB  # every record carries its own copy of the resource and scope
# Room for the largest request, but only a few seconds of work, or exporters would time out.
MAX_QUEUED_BYTES = 80 * MIB
MAX_BODY_SECONDS = 30.0
MAX_DOCUMENT_BYTES = 512 * MIB  # one JSON document or protobuf message of a file
MAX_EVENTS = 100_000  # of one span, and as many links

# Arrays and maps inside one value. A map costs three of the 100 levels that protobuf parses.
MAX_NESTING = 30

_ANY_RATIO_UP_TO = 64 * MIB
_MAX_RATIO = 200


def most_unpacked(packed: int) -> int:
    """The size that so many compressed bytes of a file may grow to."""
    return max(_ANY_RATIO_UP_TO, _MAX_RATIO * packed)
