"""Transports move messages. They know nothing of what the messages mean."""
