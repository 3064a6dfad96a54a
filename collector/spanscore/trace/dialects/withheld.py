"""The signs that spanscore leaves on a step whose content it did not keep."""

from spanscore.trace.dialects.fields import Dialect
from spanscore.trace.dialects.sources import Telemetry

SIGN = "spanscore.content_withheld"
HAD = "spanscore.had"  # which of the parts below a model's span held
INPUT, ANSWER, EMPTY_ANSWER = "input", "answer", "empty answer"
REQUEST_AS_OUTPUT = "request as output"
LAST_FINISH_REASON = "spanscore.last_finish_reason"  # of the replies in a step's output
# In place of a tool's result, where only its text told whether the call had failed.
FAILURE, SUCCESS = "Error: [REDACTED]", "No error: [REDACTED]"

DIALECT = Dialect(
    settings={SIGN: "This store keeps no content: see --no-content."},
    fields={},
)


def had(span: Telemetry, part: str) -> bool:
    parts = span.attributes.get(HAD)
    return isinstance(parts, list) and part in parts


def returns_messages(span: Telemetry) -> bool:
    """Whether its output has, or had, the form of a request to a model."""
    body = span.output_body
    return "messages" in body if isinstance(body, dict) else had(span, REQUEST_AS_OUTPUT)
