"""`dsh-plugins serve`: the plugins between any client and its provider.

`app` takes a request, and `exchange` carries it through its upstream `rounds`. The history's
side of that is `turn`, on `ledger`, `layout` and `compaction`; the reply's side is `relay`.
"""
