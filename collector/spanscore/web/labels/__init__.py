"""The pages for labels."""
