"""Turns the steps of a plan into edits of the user's source, and runs the edited copy."""
