"""Keeps requests small: trims new results, moves old bulk out, and reads it back on demand."""
