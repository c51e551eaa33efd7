"""Measures how time and memory grow with the data. `./run scale` runs it."""
