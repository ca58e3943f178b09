"""A stored pipeline for another runtime. `lowering` does its sums once, for every target."""
