"""The store's schema. Entry N takes a store from `user_version` N to N + 1.

A released entry never changes: add another. Text from users and models is kept inside JSON blobs,
or through `as_key` as bytes, because sqlite3 refuses strings with lone surrogates.
"""

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        """CREATE TABLE sessions (
            id BLOB PRIMARY KEY, info BLOB NOT NULL,
            updated REAL NOT NULL, revision INTEGER NOT NULL)""",
        "CREATE INDEX sessions_by_age ON sessions (updated)",
        """CREATE TABLE events (
            session BLOB NOT NULL, seq INTEGER NOT NULL, body BLOB NOT NULL,
            UNIQUE (session, seq))""",
        """CREATE TABLE states (
            session BLOB NOT NULL, plugin TEXT NOT NULL, format INTEGER NOT NULL,
            body BLOB NOT NULL, PRIMARY KEY (session, plugin))""",
        """CREATE TABLE records (
            id INTEGER PRIMARY KEY, session BLOB NOT NULL, plugin TEXT NOT NULL,
            kind TEXT NOT NULL, format INTEGER NOT NULL, body BLOB NOT NULL)""",
        "CREATE INDEX records_by_session ON records (session)",
        """CREATE TABLE activities (
            id INTEGER PRIMARY KEY, session BLOB NOT NULL, body BLOB NOT NULL)""",
        "CREATE INDEX activities_by_session ON activities (session)",
        """CREATE TABLE overrides (
            scope BLOB NOT NULL, namespace TEXT NOT NULL, key TEXT NOT NULL,
            value BLOB NOT NULL, PRIMARY KEY (scope, namespace, key))""",
        "CREATE TABLE links (key BLOB PRIMARY KEY, session BLOB NOT NULL, body BLOB NOT NULL)",
        "CREATE INDEX links_by_session ON links (session)",
        "CREATE TABLE routes (route BLOB PRIMARY KEY)",
        "CREATE TABLE meta (key TEXT PRIMARY KEY, body BLOB NOT NULL)",
    ),
)
