"""A module's name, which is the same wherever its text is."""

import hashlib


def module_hash(wgsl: str) -> str:
    return hashlib.sha256(wgsl.encode()).hexdigest()[:20]
