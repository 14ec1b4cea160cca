"""Runs every eligible variant of an op on a device, and judges the results."""
