"""Scoring a model many times over, each time with some of its features shuffled."""
