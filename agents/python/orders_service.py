"""An ordinary FastAPI service with a SQLite database. It knows nothing of dryworld."""

import sqlite3
from contextlib import closing
from typing import Any

from fastapi import FastAPI, HTTPException
from pydantic import BaseModel

app = FastAPI()


def query(sql: str, *values: Any) -> list[dict[str, Any]]:
    with closing(sqlite3.connect("orders.db", isolation_level=None)) as database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(sql, values)]


query("create table if not exists orders (id integer primary key, paid_cents integer)")
query(
    "create table if not exists refunds (id integer primary key autoincrement,"
    " order_id integer, cents integer, created_at text default current_timestamp)"
)


class Refund(BaseModel):
    cents: int


@app.get("/orders/{order}")
def get_order(order: int) -> dict[str, Any]:
    for found in query("select * from orders where id = ?", order):
        return found | {"refunds": query("select * from refunds where order_id = ?", order)}
    raise HTTPException(404, "There is no such order.")


@app.post("/orders/{order}/refunds", status_code=201)
def refund(order: int, body: Refund) -> dict[str, Any]:
    get_order(order)
    sql = "insert into refunds (order_id, cents) values (?, ?) returning *"
    return query(sql, order, body.cents)[0]
