"""The physical world as plain geometry."""
