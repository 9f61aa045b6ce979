"""A Client keeps one server usable."""
