"""The aircraft's side."""
