"""The high-level calls that work element by element, each as a formula of basic operations."""
