"""Tools around a manifest that compile nothing: starting an op, listing ops, and packing one for publication."""
