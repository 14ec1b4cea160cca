"""Manifests, from files to frozen typed data that remembers where each part was written.

discovery -> located (JSON with spans) -> repetition ($for), inheritance (extends), families -> loader -> model
"""
