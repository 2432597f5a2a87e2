"""The stream stages, one for each repair."""
