"""The client's side of the Skills extension."""
