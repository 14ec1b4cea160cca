"""What a plan needs at run time.

Every Python catalog carries a copy of this package, so it imports only the standard library,
and only the parts of it that load quickly (`typing` and `re` take longer than a first plan).
"""
