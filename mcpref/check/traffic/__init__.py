"""A recording as the checks see it. `reading` finds its exchanges, and `conversation` stands in for a live server."""
