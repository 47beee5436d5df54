"""Uses the Responses API with OpenAI's own client. tests/cli/serve/clients.rs scripts the models."""

import base64
import sys
import unittest

import openai
from openai.types.responses import Response, ResponseInputMessageContentListParam, ResponseStreamEvent
from pydantic import TypeAdapter

ORIGIN, TOKEN = sys.argv[1].split("/?token=")
QUESTION = "What is the rent for a year, at $400 a month?"
raises = unittest.TestCase().assertRaisesRegex

client = openai.OpenAI(base_url=f"{ORIGIN}/v1", api_key=TOKEN, timeout=None)

whole = client.responses.create(model="single", instructions="Be brief.", input=QUESTION)
# The client itself takes a reply that lacks a required field.
Response.model_validate(whole.to_dict())
assert whole.output_text.startswith("The rent is 12 x $400 = $5,800 a year.\n\n## Correction\n\nIt is $4,800."), whole
assert whole.status == "completed"
assert whole.usage is not None
assert whole.usage.total_tokens == 2 * 49
assert (whole.model_extra or {})["council"]["findings"][0]["kind"] == "wrong_figure"

with client.responses.stream(model="single", instructions="Be brief.", input=QUESTION) as stream:
    events = list(stream)
    assert stream.get_final_response().output_text == whole.output_text
pieces = [event.delta for event in events if event.type == "response.output_text.delta"]
assert len(pieces) > 5
assert "".join(pieces) == whole.output_text, pieces
assert [event.sequence_number for event in events] == list(range(len(events)))

parts: ResponseInputMessageContentListParam = [
    {"type": "input_file", "filename": "lease.txt", "file_data": base64.b64encode(b"Rent is paid monthly.").decode()},
    {"type": "input_text", "text": "How often?"},
]
further = client.responses.create(
    model="single", previous_response_id=whole.id, input=[{"role": "user", "content": parts}]
)
assert further.output_text.startswith("Monthly."), further

cut = list(client.responses.create(model="single", input=QUESTION, max_output_tokens=2, stream=True))
for event in cut:
    TypeAdapter(ResponseStreamEvent).validate_python(event.to_dict())
assert cut[-1].type == "response.incomplete", cut[-1]
assert cut[-1].response.to_dict()["incomplete_details"] == {"reason": "max_output_tokens"}

with raises(openai.APIError, "call failed"):
    list(client.responses.create(model="single", input=QUESTION, stream=True))
with raises(openai.BadRequestError, "`text.format`"):
    client.responses.create(model="single", input=QUESTION, text={"format": {"type": "json_object"}})
