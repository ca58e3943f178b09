"""The learners that `train` compares. Each is one entry, in `learners.py`."""
