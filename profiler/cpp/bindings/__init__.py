"""Connects each call of the running C++ program to the engine."""
