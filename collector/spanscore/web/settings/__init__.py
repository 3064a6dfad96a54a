"""Default models and keys."""
