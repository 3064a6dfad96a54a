"""Writing packs, and choosing those that score live traffic."""
