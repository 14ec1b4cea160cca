"""Generates each op's planner as straight-line Python."""
