"""One reader for each agent's log. `recordings.py` lists them."""
