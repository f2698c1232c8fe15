"""Requests to `ethosplat view`, with paths exactly as they are given."""

import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit


def secret_of(address):
    return urlsplit(address).path.split("/")[1]


def request(address, path, sent=None, **headers):
    """Return the response and its body, for a whole path on an address's port."""
    with closing(http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)) as connection:
        connection.request("GET" if sent is None else "POST", path, sent, headers)
        response = connection.getresponse()
        return response, response.read()


def get(address, path, **headers):
    """Return the status and the body, for a path under an address's secret."""
    response, body = request(address, f"/{secret_of(address)}{path}", **headers)
    return response.status, body


def post(address, path, changes, **headers):
    """Send changes as the owner's page does, but for some headers. Return the status and body."""
    parts = urlsplit(address)
    own = {"Origin": f"http://{parts.netloc}", "Authorization": f"Bearer {parts.fragment[4:]}"}
    headers = {name: value for name, value in (own | headers).items() if value is not None}
    response, body = request(
        address, f"/{secret_of(address)}{path}", json.dumps(changes), **headers
    )
    return response.status, body


def paint(first, stop, behavior, **more):
    place = {"recording": "a", "first": first, "stop": stop}
    return {"kind": "paint", "behavior": behavior} | place | more
