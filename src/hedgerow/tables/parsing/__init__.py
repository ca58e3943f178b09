"""From a column of text to numbers, dates, truth values or labels."""
