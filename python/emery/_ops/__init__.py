"""Ops that are composed from native ones. Each module's `__all__` is exported from `emery`."""
