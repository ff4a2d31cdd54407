"""Checks a stream's events against each format's types and order."""

import json

from openai.types.chat import ChatCompletionChunk

from support.vendors import anthropic_messages, openai_responses

from .by_hand import strictly


def chat_events(frames):
    *chunks, last = frames
    assert last == (None, "[DONE]")
    chunks = [strictly(ChatCompletionChunk, json.loads(data)) for _, data in chunks]
    assert len({chunk.id for chunk in chunks}) == 1
    assert chunks[0].choices[0].delta.role == "assistant"
    *before, finish = [choice.finish_reason for chunk in chunks for choice in chunk.choices]
    assert finish
    assert not any(before)
    return chunks


def named_events(types, frames):
    events = [types.check(json.loads(data)) for name, data in frames if name != "ping"]
    assert [event["type"] for event in events] == [name for name, _ in frames if name != "ping"]
    return events


def responses_events(frames):
    events = named_events(openai_responses.EVENTS, frames)
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert events[0]["type"] == "response.created"
    done = [event["item"] for event in events if event["type"] == "response.output_item.done"]
    assert done == events[-1]["response"]["output"]
    return events


def messages_events(frames):
    events = named_events(anthropic_messages.EVENTS, frames)
    kinds = [event["type"] for event in events if event["type"] != "content_block_delta"]
    blocks = ["content_block_start", "content_block_stop"] * kinds.count("content_block_start")
    assert kinds == ["message_start", *blocks, "message_delta", "message_stop"]
    return events
