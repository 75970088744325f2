"""Runs the script that is its argument, and keeps that script on loopback.

An SDK calls some of its cloud's hosts whichever endpoint it was given.
"""

import runpy
import sys

LOOPBACK = ("127.0.0.1", "::1", "localhost")


def refuse_other_hosts(event, args):
    if event in ("socket.connect", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0]
    else:
        return
    if host not in LOOPBACK:
        raise PermissionError(f"{host} is not loopback; give the SDK the stand-in's address")


sys.addaudithook(refuse_other_hosts)
runpy.run_path(sys.argv[1], run_name="__main__")
