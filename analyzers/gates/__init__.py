"""The rules of `--fail-if`."""
