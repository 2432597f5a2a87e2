"""Works out what a session cost, with the plugins and without, when someone asks."""
