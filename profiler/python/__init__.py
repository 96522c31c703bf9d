"""The Python front end: `@kernel`, the host calls, and the script that makes them."""
