"""Differential testing: random plans, judged by NumPy and compared across back ends. See tests/hunt.py."""
