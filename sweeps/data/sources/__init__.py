"""Where the rows of a sweep come from: a table, images, or the user's `Dataset`."""
