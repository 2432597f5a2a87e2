"""Takes one request and its reply through the plugins."""
