"""Recognises a reply that says what the model does next, and leaves nothing to the person."""

import re

from dsh_core import Markdown

_FLAGS = re.VERBOSE | re.IGNORECASE
_LONGEST_PROMISE = 700
"""A longer reply that ends in a full stop is a report, whatever its last sentence says."""
_ENDING_CHARS = 700

_SENTENCE_END = re.compile(r"\n|(?<=[.!…:])\s+|(?<=[。！])")
_CODE_SPAN = re.compile(r"`[^`\n]*`")
_LIST_ITEM = re.compile(r"\s*(?:[-*•>|]|\d+[.)、])\s")

# Anywhere near the end: the next move is the person's.
_ASKS = re.compile(
    r"""
    [?？؟¿]
    | (?: ^ | [.!\n] [ ]* ) (?:just[ ])?
      (?: confirm | send | give | type | reply | say | paste | provide | share | select ) [ ]
    | \b (?: let [ ] me [ ] know | tell [ ] me | say [ ] (?:the [ ] word|so|yes|go) | please
        | (?:if|once|when|unless|after|until|should|before|whether|do|would|can|could) [ ] you
        | up [ ] to [ ] you | shall [ ] (?:i|we) | should [ ] (?:i|we) | may [ ] i | want [ ] me
        | happy [ ] to | feel [ ] free | if [ ] (?:needed|wanted|desired|that|so|ok|okay)
        | your [ ] (?:call|choice|decision|ok|okay|go|input|answer|reply|confirmation|review)
        | approv\w+ | go-ahead | green [ ] light | sign-off | consent | confirmation
        | (?:need|needs|require|requires|with|for) [ ] (?:your [ ])? permission
        | si [ ] (?:vous|tu|quieres?|lo|le|te|prefieres?|deseas?) | veuillez | dites-moi | dis-moi
        | votre [ ] accord | ton [ ] accord | feu [ ] vert | por [ ] favor | avísa\w+ | dime
        | (?:wenn|falls|sobald) [ ] (?:sie|du) | bitte | bescheid | freigabe | zustimmung
        | se [ ] (?:você|quiser|vuoi|desidera) | per [ ] favore | fammi [ ] sapere
        | (?:votre|ta) [ ] (?:permission|autorisation) | (?:tu|su) [ ] (?:permiso|confirmación)
        | (?:dein|ihr)er? [ ] (?:erlaubnis|bestätigung) | sua [ ] permissão | ваш\w+ [ ] разрешен\w+
        | если [ ] (?:вы|хотите|хочешь|нужно) | пожалуйста | подтверд\w+ ) \b
    | 请(?!求) | 請(?!求) | 如果[你您需] | 如需 | 是否(?:要|需要|继续) | 要不要 | 需要的话
    | [你您]确认
    | 确认[之以]?后 | 许可后 | 授权后 | 同意 | 批准 | 告诉我 | [吗嗎呢]
    | ください | でしょうか | ますか | ですか | よろしけれ | 必要であれば | 承認
    | 주세요 | 까요 | 원하시 | 승인
    """,
    _FLAGS,
)
# In the last sentence: it speaks to the person, offers, or means some later time.
_NOT_NOW = re.compile(
    r"""
    \b (?: (?<!for[ ]) you | (?:on|in|from) [ ] your [ ] (?:machine|terminal|shell|side|end|browser)
        | separately | shortly | soon | for [ ] now | myself | forward | monitor | \w{3,6}day
        | yourself | (?:i|we) [ ] (?:can|could|cannot|can't|won't|would) | i'd | option\w*
        | (?:i'll|will) [ ] (?:not|never) | wait\w* | later | tomorrow | tonight | next [ ] time
        | from [ ] now | future | going [ ] forward | follow-up | background | once | when | until
        | unless | as [ ] soon | again [ ] in | check [ ] back | choose | pick | reply | enter
        | next [ ] (?:session|week|turn|pr) | (?<!check[ ]) (?<!see[ ]) if | in [ ] \d+ [ ] \w+s
        | vous | tu | peux | pourrais | demain | plus [ ] tard | attend\w* | dès [ ] que | quand
        | usted | puedo | puedes? | podría | mañana | cuando | esper\w+ | elige | confirm[ae]r?[sz]
        | du | dir | ihnen | (?-i:Sie) | kann | könnte | später | morgen | sobald | warte\w*
        | você | posso | puoi | quando | amanhã | domani | aguard\w+ | aspett\w+
        | вы | вам | ты | могу | можете | завтра | позже | когда | подожд\w+ | выберите
        | als [ ] je | wil [ ] je | graag | jeśli | proszę | mogę | lütfen | ister\w+ | silakan
        | jika | nếu | vui [ ] lòng ) \b
    | ^ (?: si | se | s'il | wenn | falls | если | als | om | hvis | jos | pokud | eğer | αν ) \b
    | my [ ] best | 'll [ ] make [ ] sure | try [ ] to [ ] (?:be|remember|keep|avoid)
    | ^ (?: 如果 | 若 | もし | 만약 )
    | [你您] | 可以 | 稍后 | 以后 | 明天 | 下次 | 等待 | 完成后 | 不会 | 选择
    | 後で | 明日 | 次回 | 待ち | できます | 나중에 | 기다리 | يرجى | إذا | कृपया | अगर
    """,
    _FLAGS,
)
# Without a colon, only a verb for work that a tool does makes a promise.
_PROMISES = re.compile(
    r"""
    (?: ^ (?: \w+ (?:[ ]\w+)? ,[ ] )? (?: (?:so|and|but|now|next|then|first)[ ] )* | ,[ ]so[ ]
      | [,;—–-] [ ]? (?=let [ ] me) | ^ now [ ] that [ ] .*, [ ] )
      (?: let [ ] me | let's | i'll | i [ ] will
        | i(?:'m|[ ]am) [ ] (?:now[ ])? (?:going|about) [ ] to
        | (?<=now[ ]) i [ ] need [ ] to | time [ ] to ) [ ]
      (?: (?:now|also|just|first|next|then|quickly|go[ ]ahead[ ]and|go|try[ ]to|proceed[ ]to) [ ] )*
      (?: re-? | double- )?
      (?: add | adjust | analy[sz]e | apply | begin | build | bump | change | check | clean | commit
        | compile | continue | copy | correct | create | debug | delete | dig | do | edit | examine
        | execute | explore | fetch | find | fix | generate | grep | implement | inspect | install
        | investigate | list | look | make | modify | move | open | patch | query | read | refactor
        | remove | rename | replace | restore | revert | review | run | save | search | see | set
        | configure | confirm | disable | enable | extract | format | increase | lower | merge
        | print | raise | reduce | reproduce | rewrite | stage | start | switch
        | take [ ] a | test | trace | try | update | verify | view | write ) \b
    | ^ (?:now[ ])? (?:i'm[ ])?
      (?:adding|applying|checking|creating|editing|fixing|reading|running|searching|updating
        |writing) \b .* (?: \.\.\. | … | [ ]now\. ) $
    | (?: 让我们? | 我[来将先去这现再]\w{0,3}? | (?:现在|接下来|下面)，?我\w{0,2}? )
      (?:重新|先|再|来)?
      (?: 修改 | 修复 | 更新 | 检查 | 查看 | 看看 | 看一下 | 读取 | 运行 | 执行 | 创建 | 添加 | 搜索
        | 编辑 | 编写 | 写入 | 测试 | 验证 | 安装 | 实现 | 把 ) (?!.*[了过])
    | (?: 次に | 次は | では | これから | まず | 続いて | 今から ) .*
      (?: (?:修正|更新|確認|実行|作成|追加|検索|編集|変更|テスト)し | 読み | 調べ
        | 見 )(?:てみ)?ま(?:す|しょう)。?$
    | (?: 수정 | 확인 | 실행 | 추가 | 업데이트 | 작성 | 검색 ) (?:하|해[ ]?보) 겠습니다
    | \b (?: je [ ] vais | voy [ ] a | vamos [ ] a | déjame | vou | vado [ ] a ) [ ]
      (?: (?:maintenant|ahora|agora|d'abord) [ ] )?
      (?: corr | modifi | v[ée]rifi | a[ck]?tuali[sz] | mettre | li?[re]{2} | lancer | ex[ée]cut
        | ejecut
        | revis | cr[ée][ea]r | criar | ajout | añad | adicion | [ée]dit | cherch | busc | arregl
        | comprob | aggiorn )
    | \b (?: ich [ ] werde | werde [ ] ich | lass [ ] mich ) \b .*
      (?: prüfen | ändern | anpassen | aktualisieren | korrigieren | beheben | lesen | ausführen
        | erstellen | hinzufügen ) \.?$
    | \b (?: jetzt | nun | als [ ] nächstes | ich ) [ ]
      (?: (?:über)?prüfe | ändere | passe | aktualisiere | korrigiere | behebe | lese | führe
        | erstelle ) [ ] (?: ich | jetzt | nun )
    | \b (?: сейчас | теперь | далее ) ,? [ ] (?:я[ ])?
      (?: исправлю | обновлю | проверю | запущу | прочитаю | изменю | добавлю | создам | посмотрю )
    """,
    _FLAGS,
)
_WANTS_WORDS = re.compile(
    r"""
    \b (?: (?:do [ ] not|don't) [ ] (?:\w+ [ ]){1,3} (?:yet|anything)
      | (?:would|will) [ ] you [ ] do
        | what [ ] you (?:'d|'ll|[ ]would|[ ]will|[ ]plan|[ ]intend)
        | (?:just|only) [ ] (?:tell|plan)
        | (?:ask|tell|check [ ] with) [ ] me [ ] (?:first|before) | wait [ ] for [ ] my )
    | 先不要 | 先别 | 先问我
    """,
    _FLAGS,
)


def announces_step(text: str) -> bool:
    """In any language by its final colon, and in the larger ones by its words."""
    ending = _CODE_SPAN.sub("`code`", text[-_ENDING_CHARS:]).replace("’", "'").rstrip("*_ \t\r\n")
    sentence = _SENTENCE_END.split(ending.rstrip("。！"))[-1].lstrip("*_# ")
    if not sentence or _ASKS.search(ending) or _NOT_NOW.search(sentence):
        return False
    if not ending.endswith((":", "：")):
        is_plan = _LIST_ITEM.match(ending.rpartition("\n")[2])
        if is_plan or len(text) > _LONGEST_PROMISE or not _PROMISES.search(sentence):
            return False
    markdown = Markdown()
    markdown.add(text.rstrip())
    return not markdown.place().quoted


def wants_words_first(request: str) -> bool:
    """Whether the person asked to hear of a step before it is taken."""
    return bool(_WANTS_WORDS.search(request.replace("’", "'")))
