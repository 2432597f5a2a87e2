"""Recognises a request to write or do something many times."""

import re

_MANY_TIMES = re.compile(
    r"""
    (?: (?<![\d.,]) (?: [1-9]\d{1,6} | \d{1,3} (?:[ ,.]\d{3}){1,2} | \dk )
      | \b (?: ten | twelve | \w{3,5}teen | (?:twen|thir|for|fif|six|seven|eigh|nine)ty | dozens?
             | hundreds? | thousands? | million | many | cents? | mille | \w{0,6}hundert
             | \w{0,6}tausend | cien | \w{0,6}cientas | cem | cento | mil | сто | тысячу )
      | [十百千万] )
    [ -]? (?: (?:more|of|identical|separate) [ ] )?
    (?: (?: times | x | copies | repetitions | iterations | fois | mal | veces | vezes | volte
          | keer | razy | krát | gånger | kez | kere | defa | kali | lần | раза? | разів | مرة
          | बार ) \b (?! [ ] (?:faster|slower|larger|smaller|bigger|speed) )
      | [×次遍回번회] | ครั้ง )
    | (?<!\w) [x×] [ ]? [1-9]\d+ \b
    | \b (?: over [ ] and [ ] over | again [ ] and [ ] again )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_MANY_LINES = re.compile(
    r"""
    (?: \d{2} | hundred | thousand | [百千万] ) [ -]? (?:\w+[ ])?
    (?: lines | rows | lignes | zeilen | líneas | linhas | righe | строк | 行 | 줄 )
    | (?<!not[ ]) (?<!n't[ ]) (?<!never[ ]) \b repeat \b | \b (?: placeholder | filler ) [ ] text
    | lorem [ ] ipsum | répète | répétez | wiederhol | repite | repita | ripeti | повтори
    | (?<!不要) 重复 | 繰り返 | 반복
    """,
    re.VERBOSE | re.IGNORECASE,
)
_POLLING = re.compile(
    r"""
    \b (?: keep [ ] (?:on[ ])? (?:polling|refreshing|watching) | poll \b [^.\n]{0,60} \buntil
        | keep [ ] checking \b [^.\n]{0,60} \buntil | every [ ] (?:\w+[ ])? (?:second|minute) )
    | 轮询 | 每隔
    """,
    re.VERBOSE | re.IGNORECASE,
)
_WAITING = re.compile(
    r"""
    \b (?: (?: (?:re-?)?run\w* | retry\w* | repeat\w* | check\w* | send\w* | refresh\w* )
            \b [^.\n]{0,60} \b (?:until|till)
        | monitor | watch [ ] (?:the|it|for) | wait [ ] (?:for|until|till) | keep [ ] an [ ] eye
        | (?:tell [ ] me|let [ ] me [ ] know) [ ] (?:when|once)
        | [1-9]\d+ [ ] (?: requests | calls | runs | attempts | pings | samples )
        | jusqu'à [ ] ce | surveille\w* | hasta [ ] que | até [ ] que | finché
        | warte\w* | überwach\w+ | пока [ ] не | дожди\w+ | следи\w* ) \b
    | (?:一直|反复|不断|重试)[^。\n]{0,30}直到 | 监控 | 盯着 | 等到 | 監視 | まで待 | 때까지
    """,
    re.VERBOSE | re.IGNORECASE,
)
_MUCH_TEXT = re.compile(
    r"""
    \b (?: thousand | million ) \b | [一两二三四五六七八九十\d] [千万] [个個]? (?:字|文字)
    | \d (?: [ ,.]? \d{3} | k ) [ -]?
      (?: char | letter | byte | caract | zeichen | символ | 个?字 | 文字 | 자 )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NUMBER = re.compile(r"\d{2}")
_NOT_LETTERS = re.compile(r"[\W_]+")
_TELLING_CHARS = 12
_BRIEF_CHARS = 200


def asks_for_same_calls(request: str) -> bool:
    return bool(_MANY_TIMES.search(request) or _POLLING.search(request))


def asks_to_wait(request: str) -> bool:
    """Or to go on until something happens, which may or may not take the same calls."""
    return bool(_WAITING.search(request))


def asks_for_copies(request: str) -> bool:
    return any(words.search(request) for words in (_MANY_TIMES, _MANY_LINES, _MUCH_TEXT))


def quotes(request: str, unit: str) -> bool:
    """Whether the request holds the repeated piece itself, which tells in any language."""
    letters, asked = (_NOT_LETTERS.sub("", text).casefold() for text in (unit, request))
    # A short word is in many requests by chance.
    is_brief_order = len(request) <= _BRIEF_CHARS and bool(_NUMBER.search(request))
    return bool(letters) and (len(letters) >= _TELLING_CHARS or is_brief_order) and letters in asked
