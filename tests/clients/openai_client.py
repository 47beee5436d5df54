"""Consults the council with OpenAI's own client. tests/cli/serve/clients.rs scripts the models, and gives the link."""

import sys
import unittest

import openai
from openai.types.chat import ChatCompletionMessageParam

ORIGIN, TOKEN = sys.argv[1].split("/?token=")
MESSAGES: list[ChatCompletionMessageParam] = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "What is the rent for a year, at $400 a month?"},
]
raises = unittest.TestCase().assertRaisesRegex

client = openai.OpenAI(base_url=f"{ORIGIN}/v1", api_key=TOKEN, timeout=None)
assert [model.id for model in client.models.list()] == ["experts", "vote", "review", "light", "single", "auto"]
assert client.models.retrieve("single:tiny").id == "single:tiny"

whole = client.chat.completions.create(model="single", messages=MESSAGES)
content = whole.choices[0].message.content or ""
assert content.startswith("The rent is 12 x $400 = $5,800 a year.\n\n## Correction\n\nIt is $4,800."), content
assert "\n\n## Notes\n\n- Error in" in content, content
assert "4,800" in content, content
assert whole.choices[0].finish_reason == "stop"
assert whole.usage is not None
assert whole.usage.total_tokens == 2 * 49
assert (whole.model_extra or {})["council"]["findings"][0]["kind"] == "wrong_figure"

*chunks, counts = client.chat.completions.create(
    model="single", messages=MESSAGES, stream=True, stream_options={"include_usage": True}
)
pieces = [chunk.choices[0].delta.content or "" for chunk in chunks]
assert len(pieces) > 5
assert "".join(pieces) == content, pieces
assert (chunks[0].choices[0].delta.role, chunks[-1].choices[0].finish_reason) == ("assistant", "stop")
assert counts.usage == whole.usage

with raises(openai.InternalServerError, "the model is broken"):
    client.chat.completions.create(model="single", messages=MESSAGES)
stopped = client.chat.completions.create(
    model="single", messages=MESSAGES, stop=" Marigold", max_tokens=-1, presence_penalty=0.1, reasoning_effort="none"
)
assert (stopped.choices[0].message.content or "").split("\n")[0] == "It is called", stopped
with raises(openai.BadRequestError, "`n`"):
    client.chat.completions.create(model="single", messages=MESSAGES, n=2)
with raises(openai.NotFoundError, "no model `oracle`"):
    client.chat.completions.create(model="oracle", messages=MESSAGES)
with raises(openai.AuthenticationError, "token"):
    client.with_options(api_key="wrong").models.list()
