"""Patterns for "an example", "I will" and "not run", in languages beside English and Chinese."""

EXAMPLE = (
    r"\b(?:ejemplo|exemple|exemplo|exemplu|esempio|eksempel|exempel|contoh|halimbawa|mfano)"
    r"|beispiel|voorbeeld|przykład|příklad|príklad|primjer|\bprimer\b(?=\W*\Z)|esimerk|\bpéld"
    r"|\börne[kğ]|ví dụ|пример(?!но)|приклад(?!н)|παράδειγμα|مثال|דוגמ|उदाहरण|উদাহরণ|ตัวอย่าง"
    r"|例えば|たとえば|例を|のように|サンプル|예를 들|예시"
)

WILL = (
    r"\b(?:voy a|vamos a|déjame|vou|je vais|laissez?-moi|ich werde|werde ich|lass mich|ga ik|ik ga"
    r"|tôi sẽ|saya akan|ich (?:prüfe|schaue|sehe|lese|führe|starte|suche|lösche)"
    r"|je (?:vérifie|regarde|lis|lance|cherche|supprime)"
    r"|reviso|compruebo|consulto|verifico|controllo"
    r"|проверю|посмотрю|запущу|прочитаю|проверяю|запускаю|sprawdzę|uruchomię)\b"
    r"|\A(?:ahora|primero|agora|primeiro|maintenant|d'abord|jetzt|zuerst|ora|adesso|teraz|najpierw"
    r"|сейчас|теперь|сначала|şimdi|önce)\b|겠습니다|[할볼]게요"
)

# A word that negates, and the stem of "run" that may come a few words after it.
_NEGATED = (
    ("no|sin", "ejecut"),
    ("ne|pas|sans", "exécut|lanc"),
    ("não|sem", "execut[aeo][ir]?\\b|rod[aeo]"),
    ("non|senza", "esegu|lanc"),
    ("nicht|ohne", "ausf[üu]hr|auszuführ"),
    ("niet|zonder", "uitvoer|uit te voeren"),
    ("inte|ikke", "kj?[öø]r"),
    ("nie|bez", "uruch|wykon"),
    ("nem", "futtat"),
    ("en|älä", "suorit"),
    ("tidak|jangan|tanpa", "(?:men)?jalankan"),
    ("không|đừng", "chạy|thực thi"),
    ("не|без", "запус|выполн|викон"),
    ("δεν|μην", "εκτελ"),
    ("لا|لن", "[أت](?:نفذ|شغل)"),
    ("לא|אל", "[את]ריץ"),
)
NOT_RUN = "|".join(
    [
        *(rf"\b(?:{no}) (?:[^\s,.;:]+ ){{0,3}}?(?:l\W)?(?:{run})" for no, run in _NEGATED),
        # Here the verb comes first, or takes the negation into itself.
        r"\b(?:führe?|voer|kör|kj?ører) (?:\w+ ){0,3}?(?:nicht|niet|inte|ikke)\b",
        r"\bnespu[sš]t|çalıştırma(?:yac|yın|dan|m\b|\b)|実行[はを]?(?:しません|しない|せず)",
        r"실행(?:하지|은 하지)|नहीं चला|मत चला|(?:ไม่|อย่า)รัน",
    ]
)
