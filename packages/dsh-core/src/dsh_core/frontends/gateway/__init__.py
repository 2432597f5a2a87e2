"""`dsh-plugins serve`: the plugins between any client and its provider.

`app` takes a request, and `exchange` carries it to the provider and back. `visit` finds its
session, from the `evidence` in it and the `session_index`. Each of `protocols` reads and writes
one wire format, and does no I/O.
"""
