"""Published image models."""
