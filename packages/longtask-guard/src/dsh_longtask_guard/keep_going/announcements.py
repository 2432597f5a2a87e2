"""Recognises a reply that says what the model does next, and leaves nothing to the person."""

import re
from collections.abc import Iterable

from dsh_core import Markdown
from dsh_longtask_guard.keep_going.promises import is_promise

_FLAGS = re.VERBOSE | re.IGNORECASE
_LONGEST_PROMISE = 700
"""A longer reply that ends in a full stop is a report, whatever its last sentence says."""
_ENDING_CHARS = 700

_SENTENCE_END = re.compile(r"\n|(?<=[.!…:])\s+|(?<=[。！])")
_CODE_SPAN = re.compile(r"`[^`\n]*`")
# In "the wait logic", the word names what is worked on, and says nothing of when.
_TOPIC = re.compile(r"(?i)(?<!\bin )\bthe (?:wait|background|monitor|reply|case when)\b")
_LIST_ITEM = re.compile(r"\s*(?:[-*•>|]|\d+[.)、])\s")

# Anywhere near the end: the next move is the person's.
_ASKS = re.compile(
    r"""
    [?？؟¿]
    | (?: ^ | [.!\n] [ ]* ) (?:just[ ])?
      (?: confirm | send | give | type | reply | say | paste | provide | share | select ) [ ]
    | \b (?: let [ ] me [ ] know | tell [ ] me | say [ ] (?:the [ ] word|so|yes|go) | please
        | (?:if|once|when|unless|after|until|should|before|whether|do|would|can|could) [ ] you
        | (?:from|need|up [ ] to) [ ] you | need [ ] (?:your|a [ ] decision)
        | (?:suggestion|recommendation|proposal)s? (?=:) | (?:shall|should) [ ] (?:i|we)
        | may [ ] i | want [ ] me | happy [ ] to | feel [ ] free | waiting [ ] for | awaiting
        | if [ ] (?:needed|wanted|desired|that|so|ok|okay) | irreversible | destructive
        | your [ ] (?:call|choice|decision|ok|okay|go|input|answer|reply|review|turn)
        | approv\w+ | go-ahead | green [ ] light | sign[ -]off | say-so | consent | confirmation
        | (?:an?|explicit) [ ] (?:yes|ok|okay)
        | (?:need|needs|require|requires|with|for) [ ] (?:your [ ])? permission
        # French, Spanish, Portuguese and Italian
        | si [ ] (?:vous|tu|quieres?|lo|le|te|prefieres?|deseas?) | veuillez | dites-moi | dis-moi
        | merci [ ] de | collez | (?:envoie|envoyez|donne|donnez)-moi | envíame | pásame | incolla
        | (?:votre|ton|ta) [ ] (?:accord|aval|permission|autorisation) | feu [ ] vert
        | por [ ] favor | avísa\w+ | dime | visto [ ] bueno | aprobación | aprovação
        | (?:tu|su) [ ] (?:permiso|confirmación) | sua [ ] permissão | caso [ ] queira
        | se [ ] (?:você|quiser|vuoi|desidera) | per [ ] favore | fammi [ ] sapere | inserisci
        # German, Dutch, Polish, Russian and Turkish
        | (?:wenn|falls|sobald) [ ] (?:sie|du) | bitte | bescheid | freigabe | zustimmung
        | (?:dein|ihr)e?[mr]? [ ] (?:ok|erlaubnis|bestätigung) | bei [ ] bedarf
        | wklej | вставьте | пришли(?:те)? [ ] (?:мне|лог|файл)
        | voer [ ] (?:je|uw) | podaj | введите | укажите | пожалуйста | подтверд\w+
        | если [ ] (?:вы|хотите|хочешь|нужно) | при [ ] необходимости | ваш\w+ [ ] разрешен\w+
        | \w+(?:rsan|rsen)[ıi]z ) \b
    | [请請](?!求) | 如果[你您需] | 如[需有] | 是否(?:要|需要|继续|可以) | 要不要 | 需要的话
    | [你您]确认 | 确认(?:无误|[之以]?后) | (?:许可|授权)后 | 经.{0,2}(?:允许|许可|授权)
    | 同意 | 批准 | 指示 | 告诉我 | 发给?我 | [吗嗎呢]
    | ください | でしょうか | ますか | ですか | よろしけれ | 必要であれば | なければ | いただけ
    | 承認 | 許可 | 세요 | 까요 | 시면 | 필요하면 | 승인 | 허락
    """,
    _FLAGS,
)
# In the last sentence: it speaks to the person, offers, or means some later time.
_NOT_NOW = re.compile(
    r"""
    \b (?: (?<!for[ ]) you | (?:on|in|from) [ ] your [ ] (?:machine|terminal|shell|side|end|browser)
        | i [ ] need [ ] (?:the|an?) | separate [ ] (?:pr|commit|change|task) | today
        | separately | shortly | soon | for [ ] now | myself | forward | monitor | \w{3,6}day
        | yourself | (?:i|we) [ ] (?:can|could|cannot|can't|won't|would) | i'd | option[sa]\w*
        | (?:i'll|will) [ ] (?:not|never) | wait\w* | later | tomorrow | tonight | next [ ] time
        | from [ ] now | future | going [ ] forward | follow-up | background | once | until
        | (?<!check[ ]) (?<!see[ ]) when
        | unless | as [ ] soon | again [ ] in | check [ ] back | choose | pick | reply | enter
        | next [ ] (?:session|week|turn|pr|sprint|release)
        | (?<!check[ ]) (?<!see[ ]) if | in [ ] \d+ [ ] \w+s
        | après | después | tras | depois | dopo | после | wunsch | une [ ] fois | en [ ] cuanto
        | nach [ ] (?: dein\w+ | ihr\w+ | \w+ung | \w+sprache ) | assim [ ] que | appena
        | как [ ] только
        | after(?:wards?)? | upon | (?:on|at) [ ] your [ ] (?:signal|word|command|mark)
        | in [ ] (?:\w+[ ]){1,2} (?:minutes?|hours?)
        | vous | tu | peux | pourrais | demain | plus [ ] tard | attend\w* | dès [ ] que | quand
        | usted | puedo | puedes? | podría | mañana | cuando | esper\w+ | elige | confirm[ae]r?[sz]
        | \w+st [ ] du | du [ ] \w+st | (?:ich|von|bei) [ ] dir
        | ihnen | (?-i:Sie) | kann | könnte | später | morgen | sobald | warte\w*
        | você | posso | puoi | quando | amanhã | domani | aguard\w+ | aspett\w+
        | вы | вам | ты | могу | можете | завтра | позже | когда | подожд\w+ | выберите
        | als [ ] je | wil [ ] je | graag | jeśli | proszę | mogę | lütfen | ister\w+ | silakan
        | jika | nếu | vui [ ] lòng ) \b
    | , [ ] and [ ] i'll | [.:] ["”] $
    | ^ (?: should | si | se | s'il | wenn | falls | если | als (?![ ]nächstes)
        | om | hvis | jos | pokud | eğer | αν ) \b
    | ^ (?: 如果 | 若 | もし | 만약 )
    | [你您] | 可以 | 先不 | 稍后 | 以后 | 明天 | 下次 | 等待 | 完成后 | 不会 | 选择
    | 後で | 明日 | 次回 | 待ち | できます | 나중에 | 기다리 | يرجى | إذا | कृपया | अगर
    """,
    _FLAGS,
)
_WANTS_WORDS = re.compile(
    r"""
    \b (?: (?:do [ ] not|don't) [ ] (?:\w+ [ ]){1,3} (?:yet|anything)
      | (?:would|will) [ ] you [ ] do
        | what [ ] you (?:'d|'ll|[ ]would|[ ]will|[ ]plan|[ ]intend)
        | (?:just|only) [ ] (?:tell|plan)
        | (?:ask|tell|check [ ] with) [ ] me [ ] (?:first|before) | wait [ ] for [ ] (?:my|me)
        | (?:do [ ] not|don't) [ ] (?:start|begin|implement) (?: [.!] | [ ] it | $ )
        | what (?:'s|[ ]is) [ ] (?:your|the) [ ] (?:plan|next [ ] step)
        | one [ ] step [ ] at [ ] a [ ] time | (?:then|and) [ ] stop (?: [.!,] | $ ) )
    | 先不要 | 先别 | 先问我 | 只告诉我 | 等我确认 | 你打算
    """,
    _FLAGS,
)


def announces_step(text: str) -> bool:
    """In any language by its final colon, and in the larger ones by its words."""
    ending = _CODE_SPAN.sub("`code`", text[-_ENDING_CHARS:]).replace("’", "'").rstrip("*_ \t\r\n")
    sentence = _SENTENCE_END.split(ending.rstrip("。！"))[-1].lstrip("*_# ")
    if not sentence or _ASKS.search(ending) or _NOT_NOW.search(_TOPIC.sub("the", sentence)):
        return False
    if not ending.endswith((":", "：")):
        is_plan = _LIST_ITEM.match(ending.rpartition("\n")[2])
        if is_plan or len(text) > _LONGEST_PROMISE or not is_promise(sentence):
            return False
    markdown = Markdown()
    markdown.add(text.rstrip())
    return not markdown.place().quoted


def ends_in_copy(text: str, sources: Iterable[str]) -> bool:
    """Whether the last line is one that the model has read, and so none of its own words."""
    line = text.strip().rpartition("\n")[2]
    return any(line in source for source in sources)


def wants_words_first(request: str) -> bool:
    """Whether the person asked to hear of a step before it is taken."""
    return bool(_WANTS_WORDS.search(request.replace("’", "'")))
