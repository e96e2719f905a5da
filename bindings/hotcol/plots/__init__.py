"""Figures, with matplotlib. Users' words are drawn as they are, never as formulas."""
