"""The sign that spanscore leaves on a step whose content it did not keep."""

from spanscore.trace.dialects.fields import Dialect

SIGN = "spanscore.content_withheld"

DIALECT = Dialect(
    settings={SIGN: "This store keeps no content: see --no-content."},
    fields={},
)
