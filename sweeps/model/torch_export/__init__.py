"""Exports a kept model as state dicts, which the user's own `build` loads."""
