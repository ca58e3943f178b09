"""The multiway grower of ID3, C4.5 and C5.0, in which a row with a gap takes every branch."""
