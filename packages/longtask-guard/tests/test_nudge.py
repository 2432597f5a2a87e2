import re

import pytest

from dsh_core import Opaque
from dsh_core.testing import call

PROMISE = "Now I'll update the config:"


def after_a_result(run, text, result="retries = 0", **options):
    run.step(call("read"), cut=None)
    run.results(result)
    run.step(text, cut=None, **options)
    return run.run.needs_step


@pytest.mark.parametrize(
    "text",
    [
        PROMISE,
        "**Next, the tests:**\n\n",
        "Let me update your `settings.yaml`:",
        "The retries are off. Let me fix the config.",
        "Found it. I’ll now run the tests",
        "That failed, so I'm going to try another flag.",
        "Let me check if the file exists.",
        "Now I need to update the imports.",
        "Next, I will edit `a?.py`.",
        "Running the tests now.",
        "Now I'll update the config for you:",
        "Now let me enable retries.",
        "让我重新运行测试。",
        "Ich aktualisiere jetzt die Konfiguration.",
        "I'm updating the config now.",
        "That is odd — let me check the log.",
        "Let me check the sessions — one may be stale.",
        "现在我来修改配置文件：",
        "重试次数为零。接下来我将修改配置文件。",
        "让我先看看日志。",
        "次に設定ファイルを更新します。",
        "이제 설정 파일을 수정하겠습니다.",
        "Je vais maintenant modifier la configuration :",
        "Ahora voy a actualizar la configuración.",
        "Jetzt passe ich die Konfiguration an.",
        "Теперь обновлю конфигурацию.",
        "Seuraavaksi päivitän asetukset:",
        "الآن سأحدث الإعدادات:",
        "Let me figure out why.",
        "I will now turn retries on.",
        "The value is wrong and I'll fix it now.",
        "Let me add the retries option:",
        "Je vais mettre à jour la configuration du projet :",
        "A continuación, ejecutaré las pruebas.",
        "Als Nächstes passe ich die Datei an.",
        "我马上修改配置文件。",
        "让我检查一下测试是否通过。",
        "讓我檢查一下設定檔。",
        "现在开始更新依赖。",
        "테스트를 실행해 볼게요.",
        "One moment while I update the file.",
        "Now let me fix the wait logic:",
        "To be sure, I'll run the tests.",
        "The import is missing, I'll add it.",
        "问题找到了，我马上修复。",
        "好，我来看下报错。",
        "로그를 살펴보겠습니다.",
        "Ich schaue mir jetzt die Logs an.",
    ],
)
def test_an_announcement_is_nudged(agent, text):
    run = agent()
    assert after_a_result(run, text)
    assert len(run.reported("nudge")) == 1


@pytest.mark.parametrize(
    "text",
    [
        "I updated the config, and all 12 tests pass.",
        "Which one should I update? The two files are:",
        "The build is fixed. I'll add a test as well if you want one.",
        "This deletes the cache. Once you confirm, I'll run the clean-up.",
        "Confirm that this is fine, and I'll run the migration.",
        "Send me the key and I'll update the config.",
        "Just give the word. I'll run it.",
        "With your permission, I'll delete the folder:",
        "I need your approval before the next step:",
        "Fixed. Let me know if anything else comes up.",
        "Please paste the token:",
        "Type yes to go on:",
        "I can also do one of these:",
        "I'll wait for the build to finish.",
        "I'll check again in 5 minutes.",
        "I'll fix the rest in a follow-up.",
        "I'll leave the config as it is.",
        "I'll stop here.",
        "I'll update the docs separately.",
        "I'll review it on Monday.",
        "I'll continue to monitor it.",
        "To finish, run the following in your terminal:",
        "Mit deiner Erlaubnis werde ich die Datei ändern.",
        "Avec votre permission, je vais modifier le fichier.",
        "С вашего разрешения, теперь обновлю файл:",
        "得到许可后我将执行清理。",
        "Next time I'll run the tests first.",
        "I'll do my best.",
        "I'll make sure that it stays that way.",
        "I won't change the config.",
        "The plan:\n1. I'll read the config.\n2. I'll fix the limit.",
        "The log ends in:\n\n> Let me check the file.",
        "The line is:\n```py\ndef main():",
        'Done. The old comment said "Let me fix this."',
        "需要我继续修改配置吗",
        "如果你同意，我将修改配置文件：",
        "请选择一个方案：",
        "我先修改了配置文件，测试已通过。",
        "よろしければ、次に設定を更新します。",
        "Si vous le souhaitez, je vais modifier la configuration :",
        "¿Quieres que actualice la configuración?",
        "Si estás de acuerdo, voy a actualizar la configuración.",
        "Sobald Sie zustimmen, werde ich die Datei ändern.",
        "Если хотите, сейчас обновлю конфигурацию:",
        "Zal ik de configuratie bijwerken? Dit zijn de opties:",
        "هل تريد أن أتابع؟",
        "This is risky, so I need a yes from you first. I'll then run the script.",
        "Restart the server, and I'll verify the fix.",
        "I'll remove them on your say-so.",
        "I'll add the tests in a separate PR.",
        "Let me add that the tests were not run.",
        "Let me summarize: the limit is now 3.",
        "The fix is in. Let's see how it goes.",
        "Updating is not needed now.",
        'The translation is: "Now I will update the config."',
        "To go on I need the key:",
        "Введите пароль:",
        "Bei Bedarf werde ich einen Test hinzufügen.",
        "等确认无误，我再执行删除。",
        "問題なければ、次に削除を実行します。",
        "필요하면 테스트를 추가하겠습니다.",
        "I started the build. I'll check on it in ten minutes.",
        "The jobs are still running. I'll merge their results afterwards.",
        "把日志发给我，我来分析。",
        "我先运行测试，全部通过。",
        "现在检查结果一致。",
        "このスクリプトでは設定を更新します。",
        "I'll make no further edits.",
        "I'll run it on your signal.",
        "Vou executar a migração assim que confirmar.",
        "Merci de coller le message ici :",
    ],
)
def test_answers_questions_and_offers_are_left_alone(agent, text):
    assert not after_a_result(agent(), text)


@pytest.mark.parametrize(
    ("condition", "promise"),
    [
        ("Given the nod, ", "I'll run the clean-up."),
        ("没问题的话", "我现在就修改。"),
        ("等构建结束，", "我再检查日志。"),
        ("準備ができたら、", "次に実行します。"),
        ("확인되면 ", "실행하겠습니다."),
        ("Assim que confirmar, ", "vou executar a migração."),
        ("Appena confermi, ", "eseguirò la migrazione."),
        ("Une fois validé, ", "je vais lancer la migration."),
        ("Ein Wort genügt, und ", "ich werde den Build starten."),
        ("Дайте знать, и ", "я сейчас обновлю файл."),
    ],
)
def test_an_unknown_clause_before_a_promise_makes_it_an_offer(agent, condition, promise):
    assert after_a_result(agent(), promise)
    assert not after_a_result(agent(), condition + promise)


def test_the_nudge_comes_once_and_gives_no_consent(agent):
    run = agent()
    after_a_result(run, PROMISE)
    notice = run.step("Next, I'll edit the file:").request.messages[-1].text
    assert "not from the user" in notice
    assert not re.search(r"(?i)continue|proceed|go ahead|go on|\byes\b|\bok", notice)
    assert not run.run.needs_step


def test_silence_after_a_nudge_is_accepted(agent):
    run = agent()
    after_a_result(run, PROMISE)
    assert run.step().shown == ""
    assert not run.run.needs_step


def test_it_is_not_for_a_first_reply_a_cut_one_or_one_after_a_refusal(agent):
    run = agent()
    run.step(PROMISE)
    assert not run.run.needs_step
    run.user("Well?")
    assert not after_a_result(run, PROMISE, finish="max-tokens")
    run.user("Well?")
    assert not after_a_result(run, PROMISE, "The user doesn't want to proceed with this tool use.")
    run.user("Look, and ask me before you change it.")
    assert not after_a_result(run, PROMISE)


@pytest.mark.parametrize(
    "request_",
    ["What is your plan?", "Read it and then stop.", "One step at a time.", "你打算怎么做"],
)
def test_a_plan_that_was_asked_for_is_an_answer(agent, request_):
    assert not after_a_result(agent(request_), "First I'll update the config.")


def test_a_line_of_the_result_is_no_announcement(agent):
    assert not after_a_result(agent(), "It ends in this line.\nUsage:", "Version 2\nUsage:")


def test_a_reply_that_ends_in_an_image_is_whole(agent):
    run = agent()
    run.step(call("read"))
    run.results("1 2 3")
    run.step("Here is the chart:", Opaque("image"))
    assert not run.run.needs_step


def test_the_switch(agent):
    assert not after_a_result(agent(nudgeAnnouncements=False), PROMISE)
