"""Hook wiring."""
