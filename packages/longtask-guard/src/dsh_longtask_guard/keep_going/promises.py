"""Recognises a sentence in which the model says that it will now do some work."""

import re

_OPENING = r"""
    (?: ^ | [,;—–] [ ]? | [ ]-[ ] | [ ] and [ ] (?= .* [ ] now \.? $ ) )
    (?: (?:so|and|but|now|next|then|first|okay|ok) ,? [ ] )*
"""
_WILL = (
    r"""(?: i'll | i [ ] will | let's | i(?:'m|[ ]am) [ ] (?:now[ ])? (?:going|about) [ ] to )"""
)
_FILLERS = r"""
    (?: (?:now|also|just|first|next|then|quickly|go[ ]ahead[ ]and|go|try[ ]to|proceed[ ]to) [ ] )*+
"""
_WORK = r"""
    (?: re-? | double- )?
    (?: add | adjust | analy[sz]e | apply | begin | build | bump | change | check | clean | commit
      | compile | configure | confirm | continue | copy | correct | create | debug | dig | disable
      | edit | enable | examine | execute | explore | extract | fetch | find | fix | format
      | generate | grab | grep | implement | increase | inspect | install | investigate | list
      | look | lower | make | merge | modify | move | open | patch | print | query | raise | read
      | reduce | refactor | rename | replace | reproduce | restore | revert | review | run | save
      | search | set | stage | start | switch | take [ ] (?:a|care) | test | trace | try | update
      | verify | view | write | (?:get|put|call) [ ] the ) \b
"""
_TALK = r"""
    (?: answer | be | break | clarify | conclude | describe | discuss | end | explain | give | hand
      | hold | hope | keep | know | leave | let | mention | need | note | not | offer | outline
      | pause | point | present | provide | recap | reiterate | remember | rephrase | report | rest
      | say | share | sign | skip | stand | stay | step | stop | suggest | sum\w* | tell | think
      | walk | wrap | (?:add|confirm) [ ] that | \w+ [ ] by [ ] saying | call [ ] it
      | make [ ] (?:a [ ] note|sure [ ] (?:that [ ] it|to)) | do [ ] (?:better|my)
      | see [ ] (?: how [ ] (?:it|that) [ ] goes | what [ ] \w+ [ ] says )
      | avoid ) \b
"""
_ENGLISH = rf"""
    # "I'll" may mean any time, so it takes a verb for work that a tool does.
    {_OPENING} (?: {_WILL} | i [ ] need [ ] to | time [ ] to | (?:proceeding|now) [ ] to ) [ ]
      {_FILLERS} (?! {_TALK} ) {_WORK}
    # Said of this very moment, any verb will do that is not for talking or resting.
    | (?: {_OPENING} let [ ] me | \b (?:now|next) ,? [ ] {_WILL}
        | {_OPENING} {_WILL} (?= [ ] now [ ] | .* [ ] now \.? $ ) )
      [ ] {_FILLERS} (?! {_TALK} ) \w
    | ^ (?:now[ ])? (?:i'm[ ])?
      (?:adding|applying|checking|creating|editing|fixing|reading|running|searching|updating|writing)
      \b (?! .* \b (?:is|was|shows?|gives?|takes?|works?) \b ) .* (?: \.\.\. | … | [ ]now\. ) $
"""
_CHINESE = r"""
    (?: 让我们? | 我(?:[来将先去这现再]|马上|立[即刻])\w{0,3}?
      | (?:现在|接下来|下面|下一步)，?我\w{0,2}? | ^ (?:接下来|下一步)，? )
    (?:重新|先|再|来|去)?
    (?: 修?改 | 修复 | 更新 | 检查 | 查看 | 看看 | 看一下 | 读取 | 运行 | 执行 | 创建 | 添加 | 搜索
      | 编辑 | 编写 | 写入 | 测试 | 验证 | 安装 | 实现 | 分析 | 确认 | 调整 | 排查 | 把 )
    (?!.*[了过吧])
"""
_JAPANESE = r"""
    (?: 次に | 次は | では | これから | まず | 続いて | 今から ) .*
    (?: (?:修正|更新|確認|実行|作成|追加|検索|編集|変更|テスト)し | 読み | 調べ | 見 )
    ま(?:す|しょう)ね?$
    | てみま(?:す|しょう)ね?$
"""
_KOREAN = r"(?: 수정 | 확인 | 실행 | 추가 | 업데이트 | 작성 | 검색 ) (?:하|해[ ]?보) 겠습니다"
_ROMANCE = r"""
    \b (?: je [ ] vais | laisse[sz]?-moi | voy [ ] a | vamos [ ] a | déjame | vou | vado [ ] a ) [ ]
    (?: (?:maintenant|ahora|agora|d'abord) [ ] )?
    (?: corr | modifi | v[ée]rifi | a[ck]?tuali[sz] | mettre | li?[re]{2} | lancer | ex[ée]cut
      | ejecut | revis | cr[ée][ea]r | criar | ajout | añad | adicion | [ée]dit | cherch | busc
      | arregl | comprob | aggiorn )
    | \b je [ ] (?:lance|corrige|modifie|vérifie|mets) [ ] maintenant
    | \b (?: (?:actualiza|ejecuta|revisa|modifica|corregi)ré
        | (?:aggiorne|esegui|controlle|modifiche|corregge)rò ) \b
"""
_GERMAN = r"""
    \b (?: ich [ ] werde | werde [ ] ich | lass [ ] mich ) \b .*
    (?: prüfen | ändern | anpassen | aktualisieren | korrigieren | beheben | lesen | ausführen
      | erstellen | hinzufügen | bearbeiten | starten ) \.?$
    | \b (?: jetzt | nun | nächstes | ich ) [ ]
    (?: (?:über)?prüfe | ändere | passe | aktualisiere | korrigiere | behebe | lese | führe
      | erstelle | bearbeite | starte ) [ ] (?: ich | jetzt | nun )
"""
_RUSSIAN = r"""
    \b (?: сейчас | теперь | далее | давай(?:те)? ) ,? [ ] (?:я[ ])?
    (?: (?:исправ|обнов|добав)(?:лю|им) | (?:провер|измен|посмотр)(?:ю|им) | запу(?:щу|стим)
      | прочитаю | создам | отредактирую )
"""
_PROMISE = re.compile(
    "|".join([_ENGLISH, _CHINESE, _JAPANESE, _KOREAN, _ROMANCE, _GERMAN, _RUSSIAN]),
    re.VERBOSE | re.IGNORECASE,
)


def is_promise(sentence: str) -> bool:
    return bool(_PROMISE.search(sentence))
