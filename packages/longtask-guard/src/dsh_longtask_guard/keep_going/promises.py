"""Recognises a sentence in which the model says that it will now do some work.

The promise must open its sentence, or follow only words that we know to be harmless. Any other
clause before it may be a condition, which makes it an offer, and conditions have endless wordings.
"""

import re

_OPENING = r"""
    (?: ^ (?: (?:alright|good|great|hmm|perfect|right|actually|finally|got[ ]it) , [ ] )?
      | ^ (?: to | since | because | now [ ] that | based [ ] on | with [ ] that ) [ ] [^,]+ , [ ]
      | ^ (?: the | it | that | this ) [ ] [^,]* \b (?: is | are | was | failed ) \b [^,]* , [ ]
      | , [ ] (?= so | let [ ] me | now ) | [;—–] [ ]? | [ ]-[ ]
      | [ ] and [ ] (?= .* [ ] now \.? $ ) )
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
      | make [ ] (?:no|a [ ] note|sure [ ] (?:that [ ] it|to)) | do [ ] (?:better|my)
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
    | ^ (?:one|just [ ] a) [ ] moment ,? [ ] while [ ] i [ ] {_WORK}
    | ^ proceeding [ ] with [ ] the [ ] \w+ \.* $
"""
_CHINESE = r"""
    (?: (?<!的话) (?<!的话，) [让讓]我[们們]?
      # After "好的", "所以", or a clause that reports what has happened.
      | (?: ^ (?: (?:好的?|很好|明白|那么?|所以|首先|然后) ，? )?
          | ^ (?! 要是 | 假如 | 万一 | 等 ) [^，]{2,}
            (?: 了 | 失败 | 报错 | 不对 | 有误 | 有问题 ) ，
          | ，(?:所以|因此) )
        (?: 我 (?: [来來将將先去这现再] | 马上 | 立[即刻] | 需要 | 继续 ) \w{0,3}?
          | (?: [现現]在 | 下面 ) ，? (?: 我\w{0,2}? | 开始 )
          | (?: 接下[来來] | 下一步 ) ，? (?: 我\w{0,2}? )? )
      | ^ 先 (?= 看 | 检查 | 查看 | 读 ) )
    (?:重新|先|再|来|去)?
    (?: 修?改 | 修[复復] | 更新 | [检檢]查 | 查看 | 看[看下一] | [读讀]取 | 运行 | [执執]行 | 创建
      | 添加 | 搜索 | 编辑 | 编写 | 写入 | 测试 | 測試 | 验证 | 安装 | 实现 | 分析 | [确確][认認]
      | 调整 | 排查 | 把 | 删除 | 重构 | 试试 | 尝试 )
    (?! .* (?: [了吧但才] | 如上 | 即可 | 就能 | (?<!是否) (?:成功|失败) 。?$
             | (?<![通跳])[过過] | (?<!是否)(?<!能否)通[过過] ) )
"""
_JAPANESE = r"""
    # These endings make a condition of the clause before them.
    ^ (?! .* (?: [れけえ]ば | [ただ]ら | なら | 次第 | 場合 | てから | 後 ) )
    (?: .* (?: 次に | 次は | (?:^|それ)では | これから | まず | 続いて | 今から ) .*
        (?: (?:修正|更新|確認|実行|作成|追加|検索|編集|変更|テスト)し | 読み | 調べ | 見 )
      | .* てみ )
    ま(?:す|しょう)ね?$
"""
_KOREAN = r"""
    ^ (?! .* (?: 면 | 후에? | 뒤에? | 대로 | 때 | 다음에 ) ,? [ ] ) .*
    (?: (?: 수정 | 확인 | 실행 | 추가 | 업데이트 | 작성 | 검색 ) (?: 하겠습니다 | 할게요 )
      | (?: 해 | 살펴 | 읽어 ) [ ]? (?: 보겠습니다 | 볼게요 ) )
"""
_ROMANCE = r"""
    (?: ^ | , [ ] (?: donc | así [ ] que | quindi ) [ ] )
    (?: (?: maintenant | ensuite | d'abord | bon | ahora | a [ ] continuación | primero | bien
          | agora | primeiro | em [ ] seguida | ora | adesso | ok | perfe[ct]+o ) ,? [ ] )*
    (?: (?: je [ ] vais | laisse[sz]?-moi | voy [ ] a | vamos [ ] a | déjame | vou | deix[ae]-me
          | vado [ ] a ) [ ]
        (?: (?:maintenant|ahora|agora|d'abord|donc) [ ] )?
        (?: corr | modifi | v[ée]rifi | a[ck]?tuali[sz] | mettre | li?[re]{2} | lancer | ex[ée]cut
          | ejecut | revis | cr[ée][ea]r | criar | ajout | añad | adicion | [ée]dit | cherch | busc
          | arregl | comprob | aggiorn | regard | examin | rodar )
      | je [ ] (?:lance|corrige|modifie|vérifie|mets) [ ] .* maintenant
      | (?: (?:actualiza|ejecuta|revisa|modifica|corregi)ré
          | (?:aggiorne|esegui|controlle|modifiche|corregge)rò ) \b )
    | ^ (?: ahora | adesso | ora ) [ ]
      (?: ejecuto | actualizo | reviso | corrijo | controllo | aggiorno | eseguo | correggo ) \b
"""
_GERMAN = r"""
    ^ (?: (?:gut|ok|okay), [ ] )?
    (?: (?: ich [ ] werde | lass [ ] mich
          | (?: jetzt | nun | zuerst | zunächst | als [ ] nächstes ) [ ] werde [ ] ich ) \b .*
        (?: prüfen | ändern | anpassen | aktualisieren | korrigieren | beheben | lesen | ausführen
          | erstellen | hinzufügen | bearbeiten | starten ) \.?$
      | (?: jetzt | nun | zuerst | als [ ] nächstes | ich ) [ ]
        (?: (?:über)?prüfe | ändere | passe | aktualisiere | korrigiere | behebe | lese | führe
          | erstelle | bearbeite | starte | schaue ) [ ] (?:mir[ ])? (?: ich | jetzt | nun ) )
"""
_RUSSIAN = r"""
    ^ (?: (?:хорошо|отлично|итак), [ ] )? (?:я[ ])?
    (?: сейчас | теперь | далее | сначала | давай(?:те)? ) ,? [ ] (?:я[ ])?
    (?: (?:исправ|обнов|добав)(?:лю|им) | (?:провер|измен|посмотр)(?:ю|им) | запу(?:щу|стим)
      | прочитаю | создам | отредактирую )
"""
_PROMISE = re.compile(
    "|".join([_ENGLISH, _CHINESE, _JAPANESE, _KOREAN, _ROMANCE, _GERMAN, _RUSSIAN]),
    re.VERBOSE | re.IGNORECASE,
)


def is_promise(sentence: str) -> bool:
    return bool(_PROMISE.search(sentence))
