"""Teaching the protocol: the explanation of a recording, and the tour."""
