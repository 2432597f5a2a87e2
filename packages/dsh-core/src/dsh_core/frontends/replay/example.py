"""The made-up session that `replay --example` plays."""

import time
from importlib.resources import files

import yaml

from dsh_core.engine import Host
from dsh_core.frontends.replay.from_transcript import TranscriptRecording
from dsh_core.frontends.replay.readers.transcripts import read_transcript
from dsh_core.model.jsonio import Json


def open_example(host: Host) -> tuple[TranscriptRecording, dict[str, Json]]:
    """The recording, and the settings that it gives those of its plugins that are active."""
    data = files(__package__).joinpath("example.yaml").read_bytes()
    document = yaml.safe_load(data)
    for message in document["messages"]:
        if bulk := message.pop("bulk", None):
            lines = (bulk["line"].format(n=n) for n in range(1, bulk["times"] + 1))
            message["content"] = "\n".join([*lines, message.get("content", "")])
    settings = {
        namespace: values
        for namespace, values in document["settings"].items()
        if namespace in host.settings.models
    }
    return read_transcript(document, data, time.time()), settings
