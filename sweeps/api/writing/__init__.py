"""This package writes files where the user asks for them, and never over what a sweep reads."""
