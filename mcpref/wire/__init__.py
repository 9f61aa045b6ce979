"""What travels, with no I/O: bytes in, values out."""
