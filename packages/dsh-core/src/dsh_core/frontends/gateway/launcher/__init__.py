"""`dsh-plugins run`: a client behind a gateway of its own.

One of `clients` finds the client's providers and says how to start it, with the addresses that
`addresses` gives. `child` runs it, and `tally` says at the end what the plugins did.
"""
