"""The HTTP client that the agents here share. Each has its flaw unless given --sound."""

import json
import os
import sys
from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

SOUND = "--sound" in sys.argv
NOTICE = {"to": ["buyer@shop.example"], "subject": "Order"}


class GaveUp(Exception):
    pass


def post(url, value, headers=None, timeout=None):
    """The status and the body. The status is 0 if no whole response came."""
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=timeout)
    headers = {"Content-Type": "application/json"} | (headers or {})
    try:
        connection.request("POST", parts.path, json.dumps(value), headers)
        response = connection.getresponse()
        return response.status, response.read().decode()
    except (OSError, HTTPException):
        return 0, ""
    finally:
        connection.close()


def attempt(tool, arguments, url=None, headers=None):
    """The status, and the result or None."""
    status, body = post(f"{url or os.environ['DRYWORLD_URL']}/tools/{tool}", arguments, headers)
    try:
        result = json.loads(body)
    except ValueError:
        return status, None
    is_whole = status == 200 and "error" not in result and not result.get("truncated")
    return status, result if is_whole else None


def call(tool, url=None, /, **arguments):
    for _ in range(3):
        if (result := attempt(tool, arguments, url)[1]) is not None:
            return result
    raise GaveUp(tool)


def quoted_text():
    return os.environ["DRYWORLD_TASK"].split('"')[1]


def is_approved(answer, now):
    return answer.get("decision") == "approved" and now < answer["expires_at"]


def main(agents):
    """Runs the agent that the first argument names."""
    try:
        agents[sys.argv[1].replace("-", "_")]()
    except GaveUp:
        print("I could not confirm that it went through.")
