"""Runs the same long task with and without the plugins, and compares the two.

A `Plan` (plans.py) says what the provider demands, what habits the client has, where the model
misbehaves and what happens on the way. run.py plays it, and properties.py judges the outcome.
"""
