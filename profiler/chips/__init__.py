"""The built-in chips, and the reader of chip files."""
