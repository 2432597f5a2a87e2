"""Compresses a row's JSON. Most rows are too short to shrink alone, so all share a dictionary."""

import threading

from dsh_core.model.zstd import zstd

# Any change makes the rows that are already stored unreadable. The commonest words come last.
_COMMON_WORDS = (
    rb'{"format":2,"snapshot":{"base":{"session":"gw-","events":1,"records":1},"states":{'
    rb'":[1,"{\"route\":[\"\",\"\"],\"admitted\":true,\"calls\":[],\"proven_at\":'
    rb',\"suppressed\":false,\"misses\":0,\"counts\":{\"missing\":}}"],"core":[1,"{}"],"'
    rb'":[2,"{\"last_length\":1,\"last_message\":\"m\",\"last_size\":1,\"last_saving\":0'
    rb",\"last_time\":1,\"last_route\":\"\",\"unanswered\":null,\"routes\":{\"\":{\"limit\":"
    rb"{\"chars\":null,\"bytes\":null,\"images\":null,\"bytes_per_image\":null},\"trial\":null"
    rb",\"guessed_for\":null,\"refusals\":0,\"largest\":{\"chars\":1,\"bytes\":1,\"images\":0}"
    rb",\"latest_chars\":1,\"compacts_at\":null,\"chars_per_token\":3.5}},\"carried\":0"
    rb",\"batches\":0,\"last_batch_time\":0,\"last_batch_size\":0,\"cooldown_from\":null"
    rb",\"offered\":true,\"asked\":false,\"obstacle\":\"\",\"denied_steps\":0"
    rb",\"last_denied_step\":[],\"loop\":{\"start\":-1,\"notices\":0,\"noticed_in_round\":0}"
    rb',\"asked_again\":0,\"empty_turns\":0,\"rescues\":0}"],"":[1,"{\"openerless_routes\":[]'
    rb',\"repairs\":{},\"lost_a_call\":false,\"tries\":0}"]}},"family":"gw-","owner":"","name":""'
    rb',"partial":true}'
    rb'{"id":"","digest":"","path":"","size":1,"about":" result: ","time":1,"message":"m","call":'
    rb'"","part":"text","form":"trimmed","form":"stub","text":"[ctx-externalized] ; has '
    rb' chars; longtask_read id=)"}'
    rb',"kind":"trim","text":"trimmed by  characters: ","data":{"characters":'
    rb',"phrase":{"en":"","zh":"","values":{"'
    rb'{"plugin":"core","kind":"request","text":"","data":{"sent":1,"cached":1,"plain":1'
    rb',"plainCached":1,"added":1,"tools":1,"prompt":1},"time":1,"seq":1,"turn":1,"step":1}'
    rb'{"type":"user/message","seq":1,"time":1,"data":{"id":"m","role":"user","content":['
    rb'],"source":{"kind":"user"}}{"type":"turn/start"{"type":"step/start"{"type":"step/end"'
    rb',"usage":{"inputTokens":1,"outputTokens":1,"cacheReadTokens":1,"cacheWriteTokens":'
    rb',"replayState":{"blocks":[{"type":"reasoning","signature":"'
    rb'{"type":"assistant/message","seq":1,"time":1,"data":{"turn":1,"step":1,"message":{"id":"m'
    rb'","role":"assistant","content":[{"type":"reasoning","text":""},{"type":"tool-call","id":"'
    rb'toolu_01","name":"","arguments":"{\"command\": \"\", \"description\": \"file_path\": \"'
    rb'\"}"}],"source":{"kind":"model","provider":"","model":""}}},"surfaceOp":"append"'
    rb'{"type":"tool/call","seq":1,"time":1,"data":{"turn":1,"step":1,"callId":"call_","name":"'
    rb'{"type":"tool/result","seq":1,"time":1,"data":{"turn":1,"step":1,"message":{"id":"m'
    rb'","role":"tool","content":[{"type":"text","text":""}],"source":{"kind":"tool"}'
    rb',"toolCallId":"","isError":false}},"surfaceOp":"append","clientCopy":["","same"]}'
)
_DICTIONARY = zstd.ZstdDict(_COMMON_WORDS, is_raw=True).as_digested_dict
_FRAME_START = b"\x28\xb5\x2f\xfd"
_SHORTEST_PACKED = 100
_compressor = zstd.ZstdCompressor(3, zstd_dict=_DICTIONARY)
_lock = threading.Lock()


def packed(body: bytes) -> bytes:
    if len(body) < _SHORTEST_PACKED:
        return body
    with _lock:
        return _compressor.compress(body, zstd.ZstdCompressor.FLUSH_FRAME)


def unpacked(body: bytes) -> bytes:
    """Also reads plain rows, and those compressed without the dictionary. Raises `ValueError`."""
    if not body.startswith(_FRAME_START):
        return body
    try:
        return zstd.decompress(body, _DICTIONARY)
    except zstd.ZstdError as error:
        raise ValueError(str(error)) from None
