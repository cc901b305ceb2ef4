"""The compiled half of the engine. Start reading at `sweep.py`, which is the recursion."""
