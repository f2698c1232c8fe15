"""Requests to `ethosplat view`, with paths exactly as they are given."""

import http.client
from contextlib import closing
from urllib.parse import urlsplit


def secret_of(address):
    return urlsplit(address).path.split("/")[1]


def request(address, path, **headers):
    """Return the response and its body, for a whole path on an address's port."""
    with closing(http.client.HTTPConnection(urlsplit(address).netloc, timeout=60)) as connection:
        connection.request("GET", path, headers=headers)
        response = connection.getresponse()
        return response, response.read()


def get(address, path, **headers):
    """Return the status and the body, for a path under an address's secret."""
    response, body = request(address, f"/{secret_of(address)}{path}", **headers)
    return response.status, body
