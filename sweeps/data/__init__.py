"""Turns a table or images into encoded training, validation and test rows."""
