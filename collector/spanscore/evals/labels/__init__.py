"""Labels: the answers that people, and others in their place, give to a pack's tasks."""
