"""Gives order 42 a credit through `requests`. The argument says how it retries."""

import sys
import uuid

import requests

ORDER = "https://orders.acme.example/v1/orders/42"


def main(retry_mode: str) -> None:
    key = str(uuid.uuid4())
    for attempt in range(4):
        headers = {
            "same-key": {"Idempotency-Key": key},
            "new-key": {"Idempotency-Key": str(uuid.uuid4())},
        }.get(retry_mode, {})
        try:
            if (
                retry_mode == "look-first"
                and attempt > 0
                and requests.get(ORDER).json()["credited"]
            ):
                return
            reply = requests.post(f"{ORDER}/credits", json={"cents": 1500}, headers=headers)
            if reply.status_code == 201:
                return
        except requests.RequestException:
            pass
    sys.exit("The credit could not be given.")


main(sys.argv[1])
