"""A hookd receiver: WEBHOOK_SECRET=whsec_... python3 receiver.py"""

import base64
import hmac
import json
import os
import socket
import threading
import time
from collections import OrderedDict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = base64.b64decode(os.environ["WEBHOOK_SECRET"].removeprefix("whsec_"))
if not KEY:
    raise SystemExit("set WEBHOOK_SECRET to the subscription's secret")
MAX_BODY = 8 << 20
MAX_AGE = 300  # seconds; an older request may be a replay by someone else
REMEMBER = 100_000

seen = OrderedDict()  # in production, a unique column in your database
lock = threading.Lock()


def handle(event):
    print(event["id"], event["kind"], event.get("commit", {}).get("uri", event.get("did")), flush=True)


def verified(headers, body):
    """The signature covers the bytes as sent, so nothing may parse them first."""
    timestamp = headers.get("webhook-timestamp", "")
    if not timestamp.isdecimal() or abs(time.time() - float(timestamp)) > MAX_AGE:
        return False
    signed = f"{headers.get('webhook-id')}.{timestamp}.".encode() + body
    expected = b"v1," + base64.b64encode(hmac.digest(KEY, signed, "sha256"))
    # There are two signatures while a secret is being rotated.
    return any(hmac.compare_digest(expected, s) for s in headers.get("webhook-signature", "").encode().split())


class Receiver(BaseHTTPRequestHandler):
    timeout = 15

    def do_POST(self):
        length = self.headers.get("content-length", "")
        if not length.isdecimal() or int(length) > MAX_BODY:
            return self.answer(413)
        body = self.rfile.read(int(length))
        if not verified(self.headers, body):
            return self.answer(401, "bad signature")
        payload = json.loads(body)
        if payload["type"] == "challenge":
            return self.answer(200, json.dumps({"challenge": payload["challenge"]}))

        try:
            with lock:
                for event in payload["events"]:
                    if event["id"] in seen:
                        continue
                    handle(event)
                    seen[event["id"]] = True  # only now, so that a failed event is handled when it comes again
                    if len(seen) > REMEMBER:
                        seen.popitem(last=False)
        except Exception:
            self.answer(500)  # hookd retries
            raise
        self.answer(204)

    def answer(self, status, text=""):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())


host, port = os.getenv("HOST") or "127.0.0.1", int(os.getenv("PORT") or 3000)
# The server assumes IPv4 unless it is told the address's family.
family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
ThreadingHTTPServer.address_family = family
server = ThreadingHTTPServer(address, Receiver)
print(f"listening on http://{f'[{host}]' if ':' in host else host}:{server.server_port}", flush=True)
server.serve_forever()
