"""An AppView that keeps an exact SQLite copy of one lexicon, and serves it.

COLLECTION=xyz.statusphere.status HOOKD_URL=... HOOKD_TOKEN=... python3 appview.py
"""

import base64
import hmac
import json
import os
import secrets
import socket
import sqlite3
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.parse import parse_qsl, urlsplit
from urllib.request import Request, urlopen

try:
    COLLECTION, HOOKD_URL, HOOKD_TOKEN = (os.environ[name] for name in ("COLLECTION", "HOOKD_URL", "HOOKD_TOKEN"))
except KeyError as missing:
    raise SystemExit(f"set {missing.args[0]}") from None
MAX_BODY = 8 << 20
MAX_AGE = 300  # seconds; an older request may be a replay by someone else
REMEMBER = 100_000  # event ids
PAGE = 100

lock = threading.Lock()
db = sqlite3.connect(os.getenv("DATABASE") or "appview.db", check_same_thread=False)
db.executescript("""
    PRAGMA journal_mode = WAL;
    CREATE TABLE IF NOT EXISTS records (uri TEXT PRIMARY KEY, did TEXT NOT NULL, cid TEXT NOT NULL, record TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS records_by_did ON records (did);
    CREATE TABLE IF NOT EXISTS inactive (did TEXT PRIMARY KEY);
    CREATE TABLE IF NOT EXISTS seen (number INTEGER PRIMARY KEY, id TEXT UNIQUE);
    CREATE TABLE IF NOT EXISTS subscription (name TEXT, key BLOB);
""")
# The subscription belongs to this database. A new database gets a new one, and with it the whole history.
with db:
    new = f"appview-{secrets.token_hex(4)}", secrets.token_bytes(32)
    db.execute("INSERT INTO subscription SELECT ?, ? WHERE NOT EXISTS (SELECT * FROM subscription)", new)
NAME, KEY = db.execute("SELECT name, key FROM subscription").fetchone()


def handle(event):
    kind, did = event["kind"], event.get("did")
    if kind == "commit" and event["commit"]["operation"] == "delete":
        db.execute("DELETE FROM records WHERE uri = ?", (event["commit"]["uri"],))
    elif kind == "commit":
        commit = event["commit"]  # Anyone can write anything here: check a record against its lexicon before you rely on it.
        db.execute("REPLACE INTO records VALUES (?, ?, ?, ?)", (commit["uri"], did, commit["cid"], json.dumps(commit.get("record"))))
    elif kind == "sync":  # The records that the account has now follow.
        db.execute("DELETE FROM records WHERE did = ?", (did,))
    elif kind == "account":
        db.execute("DELETE FROM inactive WHERE did = ?" if event["account"]["active"] else "REPLACE INTO inactive VALUES (?)", (did,))
        if event["account"].get("status") == "deleted":
            db.execute("DELETE FROM records WHERE did = ?", (did,))
    elif kind == "gap":  # hookd repairs the copy itself, unless the reason is "expired" or "damaged".
        print("gap", json.dumps(event["gap"]), flush=True)


def store(events):
    """One transaction holds the events' effects and their ids, so a crash leaves both or neither."""
    with lock, db:
        for event in events:
            if db.execute("INSERT OR IGNORE INTO seen (id) VALUES (?)", (event["id"],)).rowcount:
                handle(event)
        db.execute("DELETE FROM seen WHERE number <= (SELECT max(number) FROM seen) - ?", (REMEMBER,))


def list_records(cursor):
    with lock:
        rows = db.execute(
            "SELECT uri, cid, record FROM records WHERE uri > ? AND did NOT IN inactive ORDER BY uri LIMIT ?", (cursor, PAGE)
        ).fetchall()
    records = [{"uri": uri, "cid": cid, "record": json.loads(record)} for uri, cid, record in rows]
    return {"records": records, "cursor": rows[-1][0]} if len(rows) == PAGE else {"records": records}


def subscribe(url):
    """PUT changes nothing when it is repeated, so this is done at every start."""
    subscription = {
        "url": url,
        "secret": "whsec_" + base64.b64encode(KEY).decode(),
        "filters": [{"collections": [COLLECTION]}],
        "backfill": {"source": "repos"},
    }
    headers = {"authorization": f"Bearer {HOOKD_TOKEN}", "content-type": "application/json"}
    request = Request(f"{HOOKD_URL.rstrip('/')}/v1/subscriptions/{NAME}", json.dumps(subscription).encode(), headers, method="PUT")
    try:
        with urlopen(request, timeout=60) as response:
            answer = json.load(response)
    except HTTPError as refusal:
        raise SystemExit(f"hookd answered {refusal.code}: {refusal.read().decode()}") from None
    except OSError as error:
        raise SystemExit(f"cannot reach hookd at {HOOKD_URL}: {error}") from None
    print(f"subscription {NAME} is {answer['state']}", flush=True)
    for authors in answer["stats"]["sets"]:
        print(f"{authors['set']} is {authors['state']}, with {authors['members']} accounts", authors.get("error", ""), flush=True)


def verified(headers, body):
    """The signature covers the bytes as sent, so nothing may parse them first."""
    timestamp = headers.get("webhook-timestamp", "")
    if not timestamp.isdecimal() or abs(time.time() - float(timestamp)) > MAX_AGE:
        return False
    signed = f"{headers.get('webhook-id')}.{timestamp}.".encode() + body
    expected = b"v1," + base64.b64encode(hmac.digest(KEY, signed, "sha256"))
    return any(hmac.compare_digest(expected, s) for s in headers.get("webhook-signature", "").encode().split())


class AppView(BaseHTTPRequestHandler):
    timeout = 15

    def do_GET(self):
        url = urlsplit(self.path)
        if url.path != "/records":
            return self.answer(404, {"error": "try /records"})
        self.answer(200, list_records(dict(parse_qsl(url.query)).get("cursor", "")))

    def do_POST(self):
        length = self.headers.get("content-length", "")
        if not length.isdecimal() or int(length) > MAX_BODY:
            return self.answer(413, {"error": "too large"})
        body = self.rfile.read(int(length))
        if not verified(self.headers, body):
            return self.answer(401, {"error": "bad signature"})
        payload = json.loads(body)
        if payload["type"] == "challenge":
            return self.answer(200, {"challenge": payload["challenge"]})
        try:
            store(payload["events"])
        except Exception:
            self.answer(500, {"error": "not stored"})  # hookd retries
            raise
        self.answer(200, {})

    def answer(self, status, value):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())


host, port = os.getenv("HOST") or "127.0.0.1", int(os.getenv("PORT") or 3000)
# The server assumes IPv4 unless it is told the address's family.
family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
ThreadingHTTPServer.address_family = family
server = ThreadingHTTPServer(address, AppView)
origin = f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}"
print(f"listening on {origin}", flush=True)
serving = threading.Thread(target=server.serve_forever, daemon=True)
serving.start()  # A guest's challenge arrives while it is subscribing.
subscribe(os.getenv("WEBHOOK_URL") or origin)
serving.join()
