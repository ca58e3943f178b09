"""From a file to batches of cells: the formats, and the layout of a table in a file."""
