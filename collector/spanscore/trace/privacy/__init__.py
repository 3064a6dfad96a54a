"""What is kept out of a store and away from models: the rules, and how they are applied."""

from spanscore.trace.privacy.rules import NO_RULES, Privacy

__all__ = ["NO_RULES", "Privacy"]
