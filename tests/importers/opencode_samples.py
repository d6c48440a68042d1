"""OpenCode's sessions, as exports and as a database."""

import json
import sqlite3

START = 1_780_000_000_000
TOKENS = {"input": 10, "output": 3, "reasoning": 2, "cache": {"read": 60, "write": 30}}


def asked(words, *parts):
    return {"role": "user"}, [{"type": "text", "text": words}, *parts]


def reply(*parts, **about):
    parts = [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
    return {"role": "assistant", "modelID": "m", "tokens": TOKENS, "cost": 0.5} | about, parts


def call(tool="bash", status="completed", arguments=None, **state):
    state = {"status": status, "input": arguments or {"command": "ls"}, **state}
    return {"type": "tool", "tool": tool, "callID": "c", "state": state}


def export(own, *messages, began=0, **info):
    def written(n, about, parts):
        time = {"created": START + n * 1000}
        return {"info": {"id": f"msg_{own}{n:03}", "time": time} | about, "parts": parts}

    info = {"id": f"ses_{own}", "directory": "/app", "time": {"created": START + began}} | info
    return {"info": info, "messages": [written(n, *each) for n, each in enumerate(messages)]}


def database(file, *sessions):
    """Gives the open connection, as a running OpenCode holds it."""
    file.parent.mkdir(parents=True, exist_ok=True)
    sql = sqlite3.connect(file, isolation_level=None)
    sql.executescript(
        """PRAGMA journal_mode=WAL;
        CREATE TABLE session (id, parent_id, directory, time_created);
        CREATE TABLE message (id, session_id, time_created, data);
        CREATE TABLE part (id, message_id, data);
        CREATE TABLE session_message (session_id, type);"""
    )
    for session in sessions:
        info = session["info"]
        row = info["id"], info.get("parentID"), info["directory"], info["time"]["created"]
        sql.execute("INSERT INTO session VALUES (?, ?, ?, ?)", row)
        for message in session["messages"]:
            about = dict(message["info"])
            key = about.pop("id")
            row = key, info["id"], about["time"]["created"], json.dumps(about)
            sql.execute("INSERT INTO message VALUES (?, ?, ?, ?)", row)
            parts = [(f"{key}{n:03}", key, json.dumps(p)) for n, p in enumerate(message["parts"])]
            sql.executemany("INSERT INTO part VALUES (?, ?, ?)", parts)
    return sql
