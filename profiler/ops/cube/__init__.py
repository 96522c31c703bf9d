"""The operations of the Cube unit, and the copies that feed and empty it."""
