"""What is kept on disk: the SQLite store, archives and the settings file."""
