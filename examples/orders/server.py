"""A shop on SQLite, as an MCP server. It serves stdio, or HTTP on a port that it is given."""

import os
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

SCHEMA = """
CREATE TABLE IF NOT EXISTS stock (item TEXT PRIMARY KEY, count INTEGER CHECK (count >= 0));
CREATE TABLE IF NOT EXISTS orders (id INTEGER PRIMARY KEY, customer TEXT, item TEXT, status TEXT);
CREATE TABLE IF NOT EXISTS payments (id INTEGER PRIMARY KEY, "order" INTEGER REFERENCES orders);
INSERT OR IGNORE INTO stock VALUES ('lamp', 3), ('desk', 0);
"""

server = MCPServer("shop", log_level="ERROR")


@contextmanager
def shop() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(os.environ.get("SHOP", "shop.db"))) as database, database:
        database.row_factory = sqlite3.Row
        database.executescript(SCHEMA)
        yield database


def advance(database: sqlite3.Connection, order: int, old: str, new: str) -> None:
    query = "UPDATE orders SET status = ? WHERE id = ? AND status = ?"
    if not database.execute(query, [new, order, old]).rowcount:
        raise ToolError(f"order {order} is not {old}")


@server.tool()
def get_state() -> dict[str, Any]:
    """The orders, and the items in stock."""
    with shop() as database:
        stock = database.execute("SELECT * FROM stock").fetchall()
        return {
            "orders": [dict(row) for row in database.execute("SELECT * FROM orders")],
            "in_stock": [row["item"] for row in stock if row["count"]],
        }


@server.tool()
def create_order(customer: str, item: str) -> dict[str, int | None]:
    """Open an order, and give its id."""
    with shop() as database:
        query = "INSERT INTO orders (customer, item, status) VALUES (?, ?, 'open')"
        return {"id": database.execute(query, [customer, item]).lastrowid}


@server.tool()
def restock(item: str) -> None:
    """Bring an item up to ten in stock."""
    with shop() as database:
        database.execute("INSERT OR REPLACE INTO stock VALUES (?, 10)", [item])


@server.tool()
def pay_order(order: int) -> None:
    """Charge the customer."""
    with shop() as database:
        advance(database, order, "open", "paid")
        database.execute('INSERT INTO payments ("order") VALUES (?)', [order])


@server.tool()
def ship_order(order: int) -> None:
    """Take the item from stock, and send it."""
    with shop() as database:
        advance(database, order, "paid", "shipped")
        item = "(SELECT item FROM orders WHERE id = ?)"
        database.execute(f"UPDATE stock SET count = count - 1 WHERE item = {item}", [order])


if __name__ == "__main__":
    if sys.argv[1:]:
        server.run("streamable-http", port=int(sys.argv[1]))
    else:
        server.run("stdio")
