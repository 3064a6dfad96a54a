"""Labels that come from elsewhere or go there: files, and the feedback of an agent's users."""
