"""Real agent clients behind the gateway. `nox -s clients` installs them and runs these tests."""
