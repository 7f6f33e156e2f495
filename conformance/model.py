"""A mock language model, so that the kernel's own pipeline makes L1, L2 and L3 from messages.

A user's message `topic: text` becomes one fact, the scenario `topic.md` and a line of the persona.
"""

import argparse
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USER_MESSAGE = re.compile(r"^\[(\S+)\] \[user\] \[\S+\]: (.+)$", re.MULTILINE)
LISTED_FACT = re.compile(r'^ *"content": (".*"),$', re.MULTILINE)
NOTED_FACT = re.compile(r"^Noted: .+$", re.MULTILINE)
END_OF_BACKGROUND = "━"

SCENARIO = """\
-----META-START-----
created: 2020-01-01T00:00:00.000Z
updated: 2020-01-01T00:00:00.000Z
summary: About {topic}
heat: 1
-----META-END-----

Noted: {fact}
"""


def answer(request: dict) -> dict:
    last = request["messages"][-1]
    if last["role"] == "tool":
        return {"content": "Done."}
    prompt = last["content"]
    if not request.get("tools"):
        return {"content": json.dumps([extract(prompt)])}
    if facts := [json.loads(quoted) for quoted in LISTED_FACT.findall(prompt)]:
        topics = {fact.partition(":")[0]: fact for fact in facts}
        return write({f"{t}.md": SCENARIO.format(topic=t, fact=f) for t, f in topics.items()})
    return write({"persona.md": "\n".join(sorted(set(NOTED_FACT.findall(prompt))))})


def extract(prompt: str) -> dict:
    messages = USER_MESSAGE.findall(prompt.rpartition(END_OF_BACKGROUND)[2])
    memories = [
        {
            "content": text,
            "type": "persona" if "prefer" in text else "episodic",
            "priority": 80,
            "source_message_ids": [message_id],
            "metadata": {},
        }
        for message_id, text in messages
    ]
    return {"scene_name": "chat", "message_ids": list(dict(messages)), "memories": memories}


def write(files: dict[str, str]) -> dict:
    arguments = [json.dumps({"path": path, "content": text}) for path, text in files.items()]
    calls = [
        {"id": f"call-{index}", "type": "function", "function": {"name": "write", "arguments": a}}
        for index, a in enumerate(arguments)
    ]
    return {"content": None, "tool_calls": calls}


class Completions(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        message = {"role": "assistant", **answer(request)}
        reason = "tool_calls" if "tool_calls" in message else "stop"
        choice = {"index": 0, "message": message, "finish_reason": reason}
        body = json.dumps({"id": "mock", "model": request["model"], "choices": [choice]}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


class Server(ThreadingHTTPServer):
    request_queue_size = 128  # the kernel distils dozens of memories at once


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m conformance.model", description=__doc__)
    parser.add_argument("--port", type=int, required=True, help="on loopback")
    Server(("127.0.0.1", parser.parse_args().port), Completions).serve_forever()
