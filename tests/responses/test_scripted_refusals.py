"""The scripted provider refuses what OpenAI does, or the other tests here would prove little."""

import json

import pytest

from dsh_core.testing import call

from .scripts import THOUGHT, whole

MISTAKES = {
    "No tool output found": lambda thought, made, result: [thought, made],
    "No tool call found": lambda thought, made, result: [result],
    "without its required 'reasoning' item": lambda thought, made, result: [made, result],
    "without its required following item": lambda thought, made, result: [thought],
    "could not be verified": lambda thought, *rest: [thought | {"encrypted_content": "x"}, *rest],
    "not persisted": lambda thought, *rest: [thought | {"encrypted_content": None}, *rest],
    "Expected an ID that begins with": lambda _, made, result: [made | {"id": "x"}, result],
    "Item with id 'x' not found": lambda *_: [{"type": "item_reference", "id": "x"}],
    "must be the last": lambda *items: [{"type": "compaction_trigger"}, *items],
    "Invalid value: 'text'": lambda *_: [{"role": "user", "content": [{"type": "text"}]}],
}


@whole
@pytest.mark.parametrize("words", MISTAKES)
def test_a_mistake_in_the_items_is_refused(rig, words):
    rig.url = rig.provider.url
    rig.say("Go.", [THOUGHT, call("read", path="a")])
    items = [*rig.output, *rig.results("ok")]
    refusal = rig.raw(input=[rig.items[0], *MISTAKES[words](*items)])
    assert words in json.loads(refusal)["error"]["message"]
    assert rig.answer("ok", "Done.")["status"] == "completed"


@whole
def test_only_a_stored_response_can_be_continued(rig):
    rig.url = rig.provider.url
    unstored = rig.say("Go.", "Done.")["id"]
    assert b"Previous response with id" in rig.raw(previous_response_id=unstored, input="More.")
