"""The listening socket of `aiobr serve` and `aiobr mcp serve`."""

import ipaddress
import os
import socket

from aiobr_graph.model.errors import UsageError


def is_loopback(host: str) -> bool:
    host = host.strip("[]")
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def listen(host: str, port: int) -> socket.socket:
    host = host.strip("[]")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, TypeError) as error:
        code = getattr(error, "errno", None) or 0
        cause = os.strerror(code) if code > 0 else "no such address"
        raise UsageError(
            f"cannot listen on {host}, port {port}: {cause}; --port 0 takes any free port"
        ) from None
    # Headers and body are written apart, and Nagle's algorithm would hold the body for 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def host_of(listener: socket.socket) -> str:
    """The address as a URL writes it."""
    host = str(listener.getsockname()[0])
    return f"[{host}]" if ":" in host else host


def url_of(listener: socket.socket) -> str:
    return f"http://{host_of(listener)}:{listener.getsockname()[1]}"
