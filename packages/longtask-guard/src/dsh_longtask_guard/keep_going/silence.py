"""Recognises requests to which no answer is a right answer."""

import re

from dsh_core import Reply
from dsh_longtask_guard.keep_going import notices
from dsh_longtask_guard.keep_going.inputs import (
    calls_just_answered,
    is_refusal,
    latest_requests,
    since_last_action,
)

_ALLOWS_SILENCE = re.compile(
    r"""
    \b (?<!never[ ]) (?<!not[ ]) (?<!n't[ ])
    (?: (?:stay|remain|keep|be)\w{0,3} [ ] (?:\w+ly[ ])? (?:silent|quiet) | silence [ ] is
        | (?: say | reply | respond | answer | output | write | send | produce
              | (?<!should[ ]) (?<!must[ ]) return )
          (?:[ ]with)? [ ]
          (?: nothing (?! [ ] (?:but|else|except|other|more|about|to|outside|beyond) )
            | no [ ] (?:text|reply|message|output) (?=[.,;]|[ ](?:at[ ]all|if|when|unless))
            | an [ ] empty [ ] (?:reply|response|message|answer|string) )
        | (?:do [ ] not|don't|never) [ ] (?:reply|respond|answer|speak|say [ ] anything)
          (?: [.;\n] | $ | [ ] (?:unless|at [ ] all|otherwise|if|when|after) )
        | (?:do [ ] not|don't|never) [ ] (?:reply|respond) [ ] to [ ] (?:every|messages|anything)
        | (?:choose|decide|free|fine|ok|okay) [ ] not [ ] to [ ] (?:reply|respond|answer)
        | (?:do [ ] not|don't) [ ] (?:write|send) [ ] a [ ] final [ ] (?:message|reply|answer)
        | only [ ] (?:reply|respond|answer|speak) [ ] (?:when|if)
        | (?:reply|respond|answer|speak) [ ] only [ ] (?:when|if)
        | no [ ] (?:reply|response|answer) [ ] (?:is[ ])? (?:needed|required|necessary|expected)
        | (?:need [ ] not|no [ ] need [ ] to|(?:not|don't) [ ] (?:need|have) [ ] to) [ ]
          (?: reply | respond | answer (?=[.!]|$) )
        | (?:communicate|speak|talk) [ ] (?:\w+[ ]){0,3}? only [ ] (?:through|via|with|by) [ ]
          (?:\w+[ ]){0,2} tool
        | (?:needs?|requires?) [ ] no [ ] (?:reply|response|answer)
        | empty [ ] (?:reply|response|message) [ ] is [ ] (?:fine|ok|allowed|acceptable|valid)
        | leave [ ] (?:your|the) [ ] (?:reply|response) [ ] (?:empty|blank)
        | end [ ] (?:your|the) [ ] turn [ ] (?:silently|without [ ] (?:a|any) [ ] \w+)
        | (?-i: NO_REPLY | NO_RESPONSE | SILENT_REPLY )
        | reste[sz]? [ ] silencieu | garde[sz]? [ ] le [ ] silence
        | ne [ ] (?:répond|di)\w+ [ ] (?:rien|que [ ] si|pas (?:[.,]|[ ]si\b|[ ]sauf))
        | (?:guarda|permanece|quédate|mantente)\w? [ ] (?:en[ ])? (?:silencio|callad)
        | no [ ] (?:respondas?|digas?) (?: [.,] | [ ] (?:nada|a [ ] menos|salvo|si\b) )
        | (?:não [ ] responda|non [ ] rispondere) (?: [.,] | [ ] se\b )
        | (?:fique|permaneça) [ ] em [ ] silêncio
        | não [ ] (?:responda|diga) [ ] (?:nada|a [ ] menos) | (?:resta|rimani) [ ] in [ ] silenzio
        | schweige? \b | bleibe? [ ] (?:still|stumm) | antworte [ ] (?:nicht[.,]|nur,? [ ] wenn)
        | (?:про)?молчи | (?:ничего [ ])? не [ ] отвечай(?:те)? (?: [.,] | [ ] на ) )
    | 保持(?:沉默|安静|静默) | (?:不要|无需|不用|不必|请勿)(?:回复|回答|回应)(?:任何|[。，；\n]|$)
    | 才(?:回[复答应]|发言|说话)
    | (?:无需|不用|不必)回[复答应] | 什么[都也](?:不要|别)说 | 不要?输出任何
    | (?:返信|応答|返答|発言)(?:しないで|は?不要) | 何も(?:出力し|返答し|返信し|返さ|言わ)ない
    | 黙って | 沈黙 | 침묵
    | (?:응답|답변|대답)하지[ ]?마
    """,
    re.VERBOSE | re.IGNORECASE,
)
_CHOOSES_SILENCE = re.compile(
    r"""
    \b (?: i | i'll | we | so | better [ ] to | best [ ] to ) [ ]
        (?: (?:should|will|must|to|just|need) [ ] )*
        (?: (?:stay|remain|keep) [ ] (?:silent|quiet) | (?:say|output) [ ] nothing [.,] )
    | \b (?:i|we) [ ] (?: (?:should|will|must) [ ] not | shouldn't | won't ) [ ] (?:reply|respond)
        (?: [.,] | [ ] (?:here|at [ ] all) | \s*$ )
    | \b no [ ] (?:reply|response) [ ] (?:is[ ])? (?:needed|required|necessary)
    | (?<!不[能该应要]) 保持沉默 | (?:无需|不用|不需要|不应该?)回[复应] (?:[。，]|\s*$)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_DELIVERS = re.compile(
    r"""
    (?:send|post) _? (?:message|reply|response|answer)
    | (?:^|_) (?:reply|respond|say|speak|message) $
    | final_? (?:answer|result|output) | attempt_completion | structured_?output
    | (?:^|_) (?:finish|submit|done|end_turn|task_?complete) $
    """,
    re.VERBOSE | re.IGNORECASE,
)
_KEEPS_BOOKS = re.compile(r"(?i)todo|task_?update|update_plan|memory")
_ANSWER_CHARS = 200
_RESULT_CHARS = 500
_CONCLUSION_CHARS = 300


def allows_silence(reply: Reply) -> bool:
    """The prompt says so, or the person has had the answer already or has refused a call."""
    # Models mostly reason in English or Chinese, whatever the language of the rule that they obey.
    conclusion = reply.reasoning[-_CONCLUSION_CHARS:].replace("’", "'")
    if reply.finish.complete and _CHOOSES_SILENCE.search(conclusion):
        return True
    request = reply.request
    messages = request.messages
    recent = list(since_last_action(messages))
    if any(message.text == notices.NUDGE for message in recent if message.plugin):
        return True
    if any(map(is_refusal, recent)):
        return True
    names = [call.name for call in calls_just_answered(messages)]
    if any(map(_DELIVERS.search, names)):
        return True
    if names and all(map(_KEEPS_BOOKS.search, names)) and len(recent[-1].text) >= _ANSWER_CHARS:
        return True
    results = [m.text for m in recent if m.role == "tool" and m.size <= _RESULT_CHARS]
    texts = [*request.instructions, *latest_requests(messages), *results]
    return any(_ALLOWS_SILENCE.search(text.replace("’", "'")) for text in texts)
