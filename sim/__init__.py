"""A world to fly in."""
