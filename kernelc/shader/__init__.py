"""Rendering and validating WGSL."""
