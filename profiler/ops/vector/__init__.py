"""The operations of the Vector unit."""
