"""Starts search workers when the load calls for them, and gives each connection to the process that serves it best.

The owner accepts every connection. Between two requests, a plain one can move to another process as a descriptor: those
that search leave a busy owner, and those that do anything else come back. A request that finds itself in the wrong
process is forwarded. A TLS connection cannot move, so it is placed when it is accepted, or else has its searches
forwarded. `node.workers` says how a worker comes to give the same answers.
"""
