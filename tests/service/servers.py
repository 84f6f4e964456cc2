"""Real servers on loopback, and a client for them."""

import json
import subprocess
import sys
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

from werkzeug.datastructures import FileStorage
from werkzeug.test import encode_multipart

from tests.helpers import ROOT


@contextmanager
def serving(*arguments):
    """The Python process that `arguments` start, and the address that it prints."""
    command = [sys.executable, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) as process:
        try:
            yield process, process.stdout.readline().split()[-1]
        finally:
            process.terminate()


def post(url, body, headers):
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=30)) as connection:
        connection.request("POST", "/predict", body, headers)
        response = connection.getresponse()
        return response.status, json.load(response)


def upload(url, path, **fields):
    with path.open("rb") as file:
        boundary, body = encode_multipart({"image": FileStorage(file, path.name), **fields})
    return post(url, body, {"Content-Type": f'multipart/form-data; boundary="{boundary}"'})
