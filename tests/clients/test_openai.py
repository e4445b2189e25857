"""OpenAI's own package, which is told to check every field of what it gets."""

import json
from typing import Literal

import openai
import pydantic
import pytest

MODEL = "clover"
QUESTION = {"role": "user", "content": "Weather in Oslo?"}
WEATHER = {
    "name": "weather",
    "strict": False,
    "parameters": {
        "type": "object",
        "properties": {"city": {"type": "string"}},
        "required": ["city"],
        "additionalProperties": False,
    },
}


class Plant(pydantic.BaseModel):
    leaves: Literal[3, 4]
    lucky: bool


@pytest.fixture
def client(server):
    url = f"{server.url}/v1"
    return openai.OpenAI(base_url=url, api_key="sesame", _strict_response_validation=True)


def complete(client, streamed, **request):
    if not streamed:
        return client.chat.completions.create(model=MODEL, **request)
    options = {"include_usage": True}
    with client.chat.completions.stream(model=MODEL, stream_options=options, **request) as stream:
        try:
            return stream.get_final_completion()
        except openai.LengthFinishReasonError as cut_short:
            return cut_short.completion


def respond(client, streamed, **request):
    if not streamed:
        return client.responses.create(model=MODEL, **request)
    with client.responses.stream(model=MODEL, **request) as stream:
        events = list(stream)
    assert [event.sequence_number for event in events] == list(range(len(events)))
    items = [event.item.id for event in events if event.type == "response.output_item.done"]
    assert items == [item.id for item in events[-1].response.output]
    return events[-1].response


@pytest.mark.parametrize("streamed", [False, True])
def test_a_chat_calls_a_tool_and_takes_its_result(client, streamed):
    tools = [{"type": "function", "function": WEATHER}]
    first = complete(client, streamed, messages=[QUESTION], tools=tools)
    [choice] = first.choices
    [call] = choice.message.tool_calls
    assert choice.finish_reason == "tool_calls"
    assert choice.message.reasoning_content == "Use the tool."
    assert (call.function.name, json.loads(call.function.arguments)) == (
        "weather",
        {"city": "Oslo"},
    )

    result = {"role": "tool", "tool_call_id": call.id, "content": "Rain."}
    messages = [QUESTION, choice.message, result]
    second = complete(client, streamed, messages=messages, tools=tools, max_completion_tokens=8)
    assert second.usage.prompt_tokens_details.cached_tokens == first.usage.total_tokens - 1
    assert second.usage.prompt_tokens > first.usage.total_tokens
    assert second.usage.completion_tokens > 0


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("stored", [False, True])
def test_a_response_calls_a_tool_and_takes_its_result(client, streamed, stored):
    tools = [{"type": "function", **WEATHER}]
    first = respond(client, streamed, input=[QUESTION], tools=tools)
    reasoning, call = first.output
    assert (first.status, reasoning.content[0].text) == ("completed", "Use the tool.")
    assert (call.name, json.loads(call.arguments)) == ("weather", {"city": "Oslo"})

    result = {"type": "function_call_output", "call_id": call.call_id, "output": "Rain."}
    if stored:
        assert client.responses.retrieve(first.id).output[1].call_id == call.call_id
        history = {"previous_response_id": first.id, "input": [result]}
    else:
        history = {"input": [QUESTION, *first.output, result]}
    second = respond(client, streamed, tools=tools, max_output_tokens=8, **history)
    assert second.usage.input_tokens_details.cached_tokens == first.usage.total_tokens - 1
    assert second.usage.input_tokens > first.usage.total_tokens
    assert second.output


def test_a_response_streams_a_summary_and_then_text(client):
    events = list(
        client.responses.create(
            model=MODEL, input="Count.", reasoning={"summary": "auto"}, stream=True
        )
    )

    def joined(kind):
        return "".join(event.delta for event in events if event.type == f"response.{kind}.delta")

    response = events[-1].response
    assert joined("reasoning_summary_text") == response.output[0].summary[0].text
    assert joined("reasoning_summary_text") == "Count up from one."
    assert joined("output_text") == response.output_text
    assert response.output_text.startswith("one, two,")
    assert 0 < response.usage.output_tokens_details.reasoning_tokens < response.usage.output_tokens


def test_answers_parse_as_the_model_that_was_asked_for(client):
    messages = [{"role": "user", "content": "What is a clover?"}]
    chat = client.chat.completions.parse(model=MODEL, messages=messages, response_format=Plant)
    response = client.responses.parse(model=MODEL, input=messages, text_format=Plant)
    assert isinstance(response.output_parsed, Plant)
    assert chat.choices[0].message.parsed == response.output_parsed


@pytest.mark.parametrize("streamed", [False, True])
def test_logprobs_spell_the_answer_on_both_protocols(client, streamed):
    messages = [{"role": "user", "content": "Say hi."}]
    [choice] = complete(client, streamed, messages=messages, logprobs=True, top_logprobs=2).choices
    entries = choice.logprobs.content
    assert b"".join(bytes(it.bytes) for it in entries).decode() == choice.message.content != ""
    assert all(it.top_logprobs[0].logprob >= it.logprob for it in entries)

    include = ["message.output_text.logprobs"]
    response = respond(client, streamed, input=messages, include=include, top_logprobs=2)
    found = response.output[-1].content[0].logprobs
    assert [it.to_dict() for it in found] == [it.to_dict() for it in entries]


def test_a_forced_token_keeps_its_own_logprob(client):
    request = {"prompt": "xq", "max_tokens": 2, "logit_bias": {"64": 100}, "logprobs": 1}
    logprobs = client.completions.create(model=MODEL, **request).choices[0].logprobs
    assert (logprobs.tokens, logprobs.text_offset) == (["a", "a"], [0, 1])
    best = logprobs.top_logprobs[0]
    assert best["a"] == logprobs.token_logprobs[0] < max(best.values())


def test_a_text_is_continued(server):
    # The package's own types allow no chunk without a reason to finish, which every stream has.
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="sesame")
    prompt = "<|im_start|>user\nCount.<|im_end|>\n<|im_start|>assistant\n<think>\n"
    whole = client.completions.create(model=MODEL, prompt=prompt)
    chunks = client.completions.create(model=MODEL, prompt=prompt, stream=True)
    assert "".join(chunk.choices[0].text for chunk in chunks) == whole.choices[0].text
    assert whole.choices[0].text.startswith("Count up")
    assert (whole.choices[0].finish_reason, whole.usage.completion_tokens) == ("length", 16)


def test_models_and_errors(client):
    [model] = client.models.list()
    assert client.models.retrieve(model.id).context_length == 512
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()
    with pytest.raises(openai.BadRequestError) as refusal:
        client.responses.create(model=MODEL, input="~" * 600, stream=True)
    assert refusal.value.code == "context_length_exceeded"
