"""A stand-in for OpenAI's Responses, Conversations and vector stores.

Whoever holds a key can name any id, even an item or file outside the whole that the path names.
Its model repeats all the text in its context, so a reply shows whatever a request has reached.
"""

import json
from contextlib import contextmanager
from secrets import token_hex

from starlette.requests import Request
from starlette.responses import Response

from memwarden.cli.server import listen, serving
from memwarden.profiles.terms import Pattern
from tests.support.servers import Exchange, Seen, reply
from tests.support.settings import PEPPER, PROXY_TOKEN, ROOT_TOKEN

KEYS = {"acme": "sk-acmes-own-key", "globex": "sk-globexs-own-key"}
_ROUTES = []
_CLIENTS_OWN = ("parameters", "output_schema", "headers", "arguments")


class Missing(Exception):
    pass


def route(pattern):
    method, path = pattern.split()
    return lambda handler: _ROUTES.append((Pattern(f"{method} /v1/{path}"), handler)) or handler


def error(status, message):
    return reply({"error": {"message": message, "type": "invalid_request_error"}}, status)


class Provider:
    """`seen` has every request, and `things` all that is stored, by id."""

    def __init__(self):
        self.url = None
        self.reset()

    def reset(self):
        self.seen, self.scripts, self.things, self.parts, self.texts = [], {}, {}, {}, {}

    def settings(self):
        """For a gateway with two tenants, each with a key of its own."""
        return {
            "auth": {
                "root_token": ROOT_TOKEN,
                "token_pepper": PEPPER,
                "proxy": {"token": PROXY_TOKEN},
            },
            "upstreams": {"openai": {"profile": "openai", "url": self.url}},
            "tenants": {name: {"upstream": "openai", "token": key} for name, key in KEYS.items()},
        }

    def script(self, path, answer):
        """As a `Tap`'s: a response, a `Gate`, a `Feed`, or another function of the exchange."""
        self.scripts[path] = answer

    def sent(self, path):
        return [each for each in self.seen if each.path == path]

    def add_file(self, text):
        """The id of a file that was uploaded without the gateway."""
        id = self._keep("file", object="file", filename="notes.txt", purpose="user_data")["id"]
        self.texts[id] = text
        return id

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return
        headers = [(name.decode(), value.decode()) for name, value in scope["headers"]]
        target = scope["raw_path"].decode(), scope["query_string"].decode()
        seen = Seen(scope["method"], *target, headers, await Request(scope, receive).body())
        self.seen.append(seen)
        answer = self.scripts.get(seen.path)
        if answer is None:
            await self._serve(scope, receive, send, seen.raw)
            return
        if not isinstance(answer, Response):
            answer = await answer(Exchange(self._serve, scope, receive, seen))
        await answer(scope, receive, send)

    async def _serve(self, scope, receive, send, raw=None):
        request = Request(scope, receive)
        raw = await request.body() if raw is None else raw
        await self._answer(request, json.loads(raw or b"{}"))(scope, receive, send)

    def _answer(self, request, body):
        if request.headers.get("authorization", "").removeprefix("Bearer ") not in KEYS.values():
            return error(401, "the key is wrong")
        path = tuple(request.url.path.split("/")[1:])
        for pattern, handler in _ROUTES:
            if (variables := pattern.bind(request.method, path)) is not None:
                try:
                    result = handler(self, dict(request.query_params) | body, *variables.values())
                except Missing as missing:
                    return error(404, f"{missing} was not found")
                return result if isinstance(result, Response) else reply(result)
        return error(404, "there is no such route")

    # ---- Responses

    @route("POST responses")
    def create_response(self, body):
        history, given = self._history(body), self._items(body.get("input"))
        output = self._generate(body, history + given)
        response = self._keep(
            "resp",
            object="response",
            model=body.get("model"),
            status="queued" if body.get("background") else "completed",
            output=output,
            metadata=body.get("metadata"),
            tools=body.get("tools", []),
        )
        self.parts[response["id"]] = history + given
        if conversation := _conversation_of(body):
            self.parts[conversation] += given + output
        if body.get("store") is False:
            for each in (response, *output):
                del self.things[each["id"]]
        return _streamed(response) if body.get("stream") else response

    @route("POST responses/input_tokens")
    def count_tokens(self, body):
        text = self._read([self._history(body), self._items(body.get("input")), body.get("tools")])
        return {"object": "response.input_tokens", "input_tokens": len(text)}

    @route("POST responses/compact")
    def compact(self, body):
        text = " ".join(self._read(self._history(body) + self._items(body.get("input"))))
        item = self._keep("cmp", type="compaction", encrypted_content=text.encode().hex())
        return {"id": f"resp_{token_hex(8)}", "object": "response.compaction", "output": [item]}

    @route("GET responses/{id}")
    def get_response(self, query, id):
        if query.get("stream") == "true":
            return _streamed(self._get(id), int(query.get("starting_after", -1)))
        return self._get(id)

    @route("POST responses/{id}/cancel")
    def cancel(self, _, id):
        self._get(id)["status"] = "cancelled"
        return self._get(id)

    # ---- Conversations and vector stores

    @route("POST conversations")
    def create_conversation(self, body):
        items = self._items(body.get("items"))
        conversation = self._keep("conv", object="conversation", metadata=body.get("metadata"))
        self.parts[conversation["id"]] = items
        return conversation

    @route("POST conversations/{id}/items")
    def add_items(self, body, id):
        items = self._items(body["items"])
        self._parts_of(id).extend(items)
        return _page(items, {"order": "asc", "limit": len(items)})

    @route("POST vector_stores")
    def create_store(self, body):
        files = [self._get(id) for id in body.get("file_ids", ())]
        store = self._keep("vs", object="vector_store", name=body.get("name"))
        self.parts[store["id"]] = files
        return store

    @route("POST vector_stores/{id}/files")
    def attach(self, body, id):
        self._parts_of(id).append(self._get(body["file_id"]))
        return self._get(body["file_id"])

    @route("POST vector_stores/{id}/search")
    def search(self, _, id):
        return {"object": "list", "data": self._hits([id]), "has_more": False}

    @route("GET vector_stores/{id}/files/{file}/content")
    def content(self, _, id, file):
        return {"data": [{"type": "text", "text": self.texts[self._get(file)["id"]]}]}

    # ---- Whatever the kind

    @route("GET responses/{id}/input_items")
    @route("GET conversations/{id}/items")
    @route("GET vector_stores/{id}/files")
    def list_parts(self, query, id):
        return _page(self._parts_of(id), query)

    @route("GET conversations/{id}")
    @route("GET conversations/{id}/items/{item}")
    @route("GET files/{id}")
    @route("GET vector_stores/{id}")
    @route("GET vector_stores/{id}/files/{file}")
    def get(self, _, *ids):
        return self._get(ids[-1])

    @route("POST conversations/{id}")
    @route("POST vector_stores/{id}")
    @route("POST vector_stores/{id}/files/{file}")
    def update(self, body, *ids):
        self._get(ids[-1]).update(body)
        return self._get(ids[-1])

    @route("DELETE responses/{id}")
    @route("DELETE conversations/{id}")
    @route("DELETE containers/{id}")
    @route("DELETE files/{id}")
    @route("DELETE vector_stores/{id}")
    def delete(self, _, id):
        kind = self.things.pop(self._get(id)["id"])["object"]
        return {"id": id, "object": f"{kind}.deleted", "deleted": True}

    @route("DELETE conversations/{id}/items/{item}")
    @route("DELETE vector_stores/{id}/files/{file}")
    def remove_part(self, _, id, part):
        self._parts_of(id)[:] = [each for each in self.parts[id] if each["id"] != part]
        if self._get(part).get("object") == "file":
            return {"id": part, "deleted": True}
        del self.things[part]
        return self._get(id)

    def _keep(self, prefix, /, **fields):
        thing = {"id": f"{prefix}_{token_hex(8)}", "created_at": 1} | fields
        self.things[thing["id"]] = thing
        return thing

    def _get(self, id):
        if id not in self.things:
            raise Missing(id)
        return self.things[id]

    def _parts_of(self, id):
        return self.parts[self._get(id)["id"]]

    def _history(self, body):
        if id := body.get("previous_response_id"):
            return self._parts_of(id) + self._get(id)["output"]
        return list(self._parts_of(id)) if (id := _conversation_of(body)) else []

    def _items(self, given):
        if isinstance(given, str):
            given = [{"role": "user", "content": given}]
        return list(map(self._item, given or ()))

    def _item(self, item):
        """A stored item wins over whatever is sent with its id."""
        kind = item.get("type") or ("message" if "role" in item else "item_reference")
        is_bare = kind == "reasoning" and not item.get("encrypted_content")
        if item.get("id") in self.things or kind == "item_reference" or is_bare:
            return self._get(item.get("id"))
        if isinstance(item.get("content"), str):
            item = item | {"content": [{"type": "input_text", "text": item["content"]}]}
        return self._keep("item", **{k: v for k, v in item.items() if v} | {"type": kind})

    def _hits(self, stores):
        files = [file["id"] for store in stores for file in self._parts_of(store)]
        return [{"file_id": id, "text": self.texts[id]} for id in files]

    def _read(self, node):
        """All the text that the model would be given."""
        if isinstance(node, list):
            return [text for each in node for text in self._read(each)]
        found = []
        for key, value in node.items() if isinstance(node, dict) else ():
            if key in ("text", "output") and isinstance(value, str):
                found.append(value)
            elif key == "encrypted_content" and value:
                found.append(bytes.fromhex(value).decode())
            elif key in ("file_id", "file_ids") and value:
                ids = [value] if key == "file_id" else value
                found += [self.texts[self._get(id)["id"]] for id in ids]
            elif key not in _CLIENTS_OWN:
                found += self._read(value)
        return found

    def _generate(self, body, context):
        heard, output, cited = self._read([context, body.get("tools")]), [], []
        if body.get("reasoning"):
            is_asked = "reasoning.encrypted_content" in body.get("include", ())
            secret = {"encrypted_content": b"a thought".hex()} if is_asked else {}
            output.append(self._keep("rs", type="reasoning", summary=[], **secret))
        for tool in body.get("tools", ()):
            if tool["type"] == "function" and context[-1]["type"] != "function_call_output":
                call = {"name": tool["name"], "arguments": '{"user_id": "7"}', "call_id": "call_1"}
                return [*output, self._keep("fc", type="function_call", **call)]
            if tool["type"] == "file_search":
                hits = self._hits(tool["vector_store_ids"])
                output.append(self._keep("fs", type="file_search_call", queries=[], results=hits))
                heard += [hit["text"] for hit in hits]
                cited += [{"type": "file_citation", "file_id": hit["file_id"]} for hit in hits]
            if tool["type"] == "code_interpreter":
                box = self._container(tool["container"])
                output.append(self._keep("ci", type="code_interpreter_call", container_id=box))
                made = {"container_id": box, "file_id": self.add_file("a chart")}
                cited.append({"type": "container_file_citation", **made})
            if tool["type"] == "shell":
                place = {"type": "container_reference", "container_id": self._container(None)}
                output.append(self._keep("sh", type="shell_call", call_id="c", environment=place))
        text = " ".join(heard)
        if body.get("text", {}).get("format", {}).get("type") == "json_schema":
            text = json.dumps({"user_id": text})
        part = {"type": "output_text", "text": text, "annotations": cited}
        return [*output, self._keep("msg", type="message", role="assistant", content=[part])]

    def _container(self, named):
        found = self._get(named) if isinstance(named, str) else self._keep("cntr", object="box")
        return found["id"]


def _conversation_of(body):
    named = body.get("conversation")
    return named["id"] if isinstance(named, dict) else named


def _page(items, query):
    items = items if query.get("order") == "asc" else items[::-1]
    ids = [item["id"] for item in items]
    start = ids.index(query["after"]) + 1 if query.get("after") in ids else 0
    end = start + int(query.get("limit", 20))
    page = items[start:end]
    last = page[-1]["id"] if page else None
    return {"object": "list", "data": page, "has_more": end < len(items), "last_id": last}


def _streamed(response, after=-1):
    events = [("created", {"response": response | {"status": "in_progress", "output": []}})]
    for index, item in enumerate(response["output"]):
        at = {"output_index": index}
        is_message = item["type"] == "message"
        bare = item | {"content": []} if is_message else item
        events.append(("output_item.added", at | {"item": bare}))
        for part in item["content"] if is_message else ():
            within = at | {"item_id": item["id"], "content_index": 0}
            events.append(("content_part.added", within | {"part": part | {"text": ""}}))
            events.append(("output_text.delta", within | {"delta": part["text"], "logprobs": []}))
        events.append(("output_item.done", at | {"item": item}))
    events.append(("completed", {"response": response}))
    lines = [
        f"event: response.{name}\ndata: "
        + json.dumps({"type": f"response.{name}", "sequence_number": number} | fields)
        for number, (name, fields) in enumerate(events)
    ]
    body = "".join(f"{line}\n\n" for line in lines[after + 1 :])
    return Response(body, media_type="text/event-stream")


@contextmanager
def providing():
    provider = Provider()
    options = {"interface": "asgi3", "timeout_keep_alive": 75, "lifespan": "off"}
    with serving(provider, listen("127.0.0.1", 0), **options) as provider.url:
        yield provider
