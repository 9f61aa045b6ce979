"""What the messages mean: requests paired with replies, and one dialect for each era."""
