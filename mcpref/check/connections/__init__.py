"""The checker's own connections, one for each transport. Unlike the client's, they send any bytes and keep everything.

Only `stdio` starts a process, only `http` opens a socket, and only `decoding` parses a message.
"""
