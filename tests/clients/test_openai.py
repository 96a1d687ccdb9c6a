import math

import openai
import pytest
from conftest import SMALL

MESSAGES = [{"role": "developer", "content": "Be brief."}, {"role": "user", "content": "Count from one to ten."}]


@pytest.fixture
def client(url):
    return openai.OpenAI(base_url=f"{url}/v1", api_key="sesame", max_retries=0, _strict_response_validation=True)


def chat(client, **settings):
    return client.chat.completions.create(model="any", messages=MESSAGES, max_completion_tokens=20, **settings)


def test_models(client):
    assert [model.id for model in client.models.list()] == [client.models.retrieve(SMALL).id] == [SMALL]


def test_logprobs_and_raw_scores(client):
    answer = chat(client, temperature=0, logprobs=True, top_logprobs=3)
    [choice] = answer.choices
    tokens = choice.logprobs.content
    assert bytes(byte for token in tokens for byte in token.bytes).decode() == choice.message.content
    assert all(len(token.top_logprobs) == 3 and token.top_logprobs[0].logprob == token.logprob for token in tokens)
    assert choice.scores["min"] == pytest.approx(math.exp(min(token.logprob for token in tokens)))
    assert answer.usage.completion_tokens == len(tokens)


def test_a_stream_adds_up_to_the_whole_answer(client):
    settings = {"n": 3, "seed": 5, "temperature": 0.9, "top_p": 0.9, "logprobs": True, "stop": ["five", "5"]}
    whole = chat(client, **settings)
    texts, reasons, chunks = (
        [""] * 3,
        [None] * 3,
        list(chat(client, stream=True, stream_options={"include_usage": True}, **settings)),
    )
    for choice in (choice for chunk in chunks for choice in chunk.choices):
        texts[choice.index] += choice.delta.content
        reasons[choice.index] = choice.finish_reason
    assert list(zip(texts, reasons, strict=True)) == [(one.message.content, one.finish_reason) for one in whole.choices]
    assert len(set(texts)) > 1 and not any("five" in text or "5" in text for text in texts)
    assert chunks[-1].usage.total_tokens == whole.usage.total_tokens


def test_the_stream_helper_and_a_prediction(client):
    expected = chat(client, temperature=0).choices[0].message
    prediction = {"type": "content", "content": [{"type": "text", "text": expected.content}]}
    with client.chat.completions.stream(
        model="any", messages=MESSAGES, max_tokens=20, temperature=0, prediction=prediction
    ) as stream:
        for _ in stream:
            pass
        message = stream.current_completion_snapshot.choices[0].message
    assert (message.role, message.content) == ("assistant", expected.content)


def test_completions(url):
    # The client's types say that every chunk has a finish reason, which OpenAI's own do not.
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="sesame")
    settings = {"model": "any", "prompt": ["1, 2, 3,", "def add(a, b):"], "temperature": 0, "logprobs": 2, "stop": " 6"}
    numbers, code = client.completions.create(**settings).choices
    assert (numbers.text, numbers.finish_reason, code.finish_reason) == (" 4, 5,", "stop", "length")
    logprobs = code.logprobs
    assert all(
        code.text[at:].startswith(token) for at, token in zip(logprobs.text_offset, logprobs.tokens, strict=True)
    )
    parts = [chunk.choices[0] for chunk in client.completions.create(stream=True, **settings)]
    assert "".join(part.text for part in parts if part.index == 1) == code.text


def test_an_echo_scores_the_prompt_as_the_model_wrote_it(url):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="sesame")
    settings = {"model": "any", "temperature": 0, "logprobs": 1}
    [written] = client.completions.create(prompt="1, 2, 3,", max_tokens=6, **settings).choices
    [echoed] = client.completions.create(prompt="1, 2, 3," + written.text, max_tokens=0, echo=True, **settings).choices
    assert echoed.text == "1, 2, 3," + written.text == "".join(echoed.logprobs.tokens)
    assert echoed.logprobs.token_logprobs[0] is None
    assert echoed.logprobs.token_logprobs[-6:] == written.logprobs.token_logprobs


def test_thinking_may_be_switched_off(client):
    off = {"reasoning_effort": "none", "extra_body": {"chat_template_kwargs": {"enable_thinking": False}}}
    assert chat(client, temperature=0, **off).choices == chat(client, temperature=0).choices


def test_errors_become_the_clients_own(client):
    with pytest.raises(openai.BadRequestError) as refusal:
        chat(client, presence_penalty=1, stream=True)
    assert refusal.value.param == "presence_penalty"
    with pytest.raises(openai.BadRequestError) as refusal:
        client.completions.create(model="any", prompt="a b " * 9000)
    assert refusal.value.code == "context_length_exceeded"
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()
