"""Front doors: each translates one kind of agent to the runtime."""
