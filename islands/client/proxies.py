"""Which proxy, if any, may carry requests to a controller. They hold the token, which can run code on its workers."""

import ipaddress
import os
from urllib.request import getproxies, proxy_bypass

import httpx

ASKED = "ISLANDS_PROXY"


def choose_proxy(address: httpx.URL) -> str | None:
    """The usual variables count only for HTTPS, of which a proxy sees nothing but the host."""
    if _is_loopback(address.host):
        return None
    proxy = os.getenv(ASKED) or (usual_proxy(address) if address.scheme == "https" else None)
    return proxy and (proxy if "://" in proxy else f"http://{proxy}")


def usual_proxy(address: httpx.URL) -> str | None:
    """The one that `https_proxy` and the like give to other programs."""
    proxies = getproxies()
    exempt = [entry.strip() for entry in proxies.get("no", "").split(",")]
    if _is_loopback(address.host) or "*" in exempt or proxy_bypass(address.netloc.decode()):
        return None
    if any(_is_in_network(address.host, entry) for entry in exempt):
        return None
    return proxies.get(address.scheme) or proxies.get("all")


def _is_in_network(host: str, network: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(network, strict=False)
    except ValueError:
        return False


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
