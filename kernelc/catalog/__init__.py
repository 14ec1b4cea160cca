"""Catalogs: building them, writing them as JSON and Python, and opening them again."""

from .reader import open_catalog

__all__ = ["open_catalog"]
