"""Replays many sessions, and sums them up by agent and model."""
