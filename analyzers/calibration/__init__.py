"""Fits a chip's figures to measured launches, and finds how far off its times may be."""
