"""llama.cpp serving SmolLM2-135M-Instruct, which is downloaded and converted on first use.

These tests run only when DSH_TEST_LLAMA_SERVER names the `llama-server` program. They also need
gguf, numpy and huggingface_hub.
"""

import json
import os
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def tensors(path):
    """A safetensors file of bfloat16, which numpy lacks: each is the top half of a float32."""
    import numpy

    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    for name, about in json.loads(data[8:start]).items():
        if name != "__metadata__":
            assert about["dtype"] == "BF16"
            first, last = about["data_offsets"]
            halves = numpy.frombuffer(data, "<u2", (last - first) // 2, start + first)
            yield name, (halves.astype("<u4") << 16).view("<f4").reshape(about["shape"])


def convert(source, target):
    import gguf

    config = json.loads((source / "config.json").read_bytes())
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(layers)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])

    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType["CONTROL" if t in special else "NORMAL"] for t in tokens]
    )
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    size = config["hidden_size"] // heads
    for name, values in tensors(source / "model.safetensors"):
        if "q_proj" in name or "k_proj" in name:  # llama.cpp interleaves the rotary halves.
            values = (
                values.reshape(-1, 2, size // 2, values.shape[1])
                .swapaxes(1, 2)
                .reshape(values.shape)
            )
        values = values.astype("<f2") if values.ndim == 2 else values
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    """The server's URL."""
    if not (program := os.environ.get("DSH_TEST_LLAMA_SERVER")):
        pytest.skip("set DSH_TEST_LLAMA_SERVER to run a real model")
    from huggingface_hub import hf_hub_download

    for name in ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"):
        source = Path(hf_hub_download(MODEL, name)).parent
    convert(source, model := tmp_path_factory.mktemp("llama") / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = [
        "--port",
        str(port),
        "-c",
        "8192",
        "-t",
        "1",
        "--jinja",
        "--reasoning-format",
        "none",
    ]
    with subprocess.Popen([program, "-m", model, "--host", "127.0.0.1", *options]) as server:
        try:
            while server.poll() is None:
                try:
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/health").close()
                    break
                except OSError:
                    time.sleep(0.2)
            assert server.poll() is None, "llama-server did not start"
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()
            model.unlink()
