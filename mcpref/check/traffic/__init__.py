"""A recording as the checks see it. `reading` pairs its messages, and `conversation` stands in for a live server."""
