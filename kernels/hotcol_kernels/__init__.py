"""Numba loops over arrays, addresses and scalars. Callers check and allocate."""
