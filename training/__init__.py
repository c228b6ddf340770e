"""Data sets, synthesis, training, evaluation and export."""
