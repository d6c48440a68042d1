"""Run the real OpenCode against a scripted model, under `unshare -n`.

    scripted_opencode.py SCRIPT WORD...

SCRIPT is JSON that maps a prompt to the model's turns, each a list of `[tool, arguments]`. The
words are OpenCode's own. It works in the current folder, with the home that the caller gives it.
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {
    "prompt_tokens": 1000,
    "completion_tokens": 50,
    "total_tokens": 1050,
    "prompt_tokens_details": {"cached_tokens": 600},
    "completion_tokens_details": {"reasoning_tokens": 20},
}
SET_FLAGS, UP_AND_RUNNING = 0x8914, 0x41


def next_calls(script, request):
    messages = request["messages"]
    asked = max(n for n, message in enumerate(messages) if message["role"] == "user")
    done = sum(message["role"] == "assistant" for message in messages[asked:])
    turns = next((script[p] for p in script if p in json.dumps(messages[asked])), [])
    return turns[done] if request.get("tools") and done < len(turns) else []


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        calls = [
            {"index": n, "id": uuid.uuid4().hex, "type": "function"}
            | {"function": {"name": name, "arguments": json.dumps(arguments)}}
            for n, (name, arguments) in enumerate(next_calls(json.loads(sys.argv[1]), request))
        ]
        delta = {"tool_calls": calls} if calls else {"content": "Done."}
        choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if calls else "stop"}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        chunk = json.dumps({"choices": [choice], "usage": USAGE})
        self.wfile.write(f"data: {chunk}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, *_):
        pass


def main():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("run this under `unshare -n`")
    fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sH14x", b"lo", UP_AND_RUNNING))
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"http://127.0.0.1:{server.server_port}/v1", "apiKey": "none"},
        "models": {"scripted": {"cost": {"input": 1, "output": 10, "cache_read": 0.5}}},
    }
    config = {
        "model": "local/scripted",
        "provider": {"local": provider},
        "permission": {"bash": {"*": "allow", "rm *": "deny", "git push*": "ask"}},
    }
    unused = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    environment = {name: os.environ[name] for name in ("HOME", "PATH")}
    environment |= {f"OPENCODE_DISABLE_{name}": "1" for name in unused}
    environment |= {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "npm_config_offline": "true"}
    done = subprocess.run(["opencode", *sys.argv[2:]], env=environment, stdin=subprocess.DEVNULL)
    sys.exit(done.returncode)


if __name__ == "__main__":
    main()
