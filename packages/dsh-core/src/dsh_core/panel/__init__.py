"""The interface for people, served standalone, by the gateway and inside DSH."""
