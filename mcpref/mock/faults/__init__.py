"""Faults that a client must survive, or must report clearly."""
