"""What one call of a kernel leaves in its core for later calls."""
