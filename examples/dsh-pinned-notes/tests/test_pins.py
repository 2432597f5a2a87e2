import dsh_pinned_notes
from dsh_core.testing import check_any_cut

PLUGINS = {"pinned-notes": dsh_pinned_notes}


def test_pins_that_a_summary_drops_come_back_after_a_restart(scripted):
    session = scripted(PLUGINS)
    session.user("Fix the build.\nPIN: never edit vendor/\nPIN: use tabs")
    session.step("Understood.\nPIN: the port is 8125")
    session.restart()
    session.compact("Fixing the build; use tabs.")
    texts = [message.text for message in session.request().messages]
    assert texts[1] == (
        "[pins] Pinned earlier:\n- by the user: never edit vendor/\n- by you: the port is 8125"
    )
    assert texts[2].startswith("[pins] To keep a fact")
    assert session.tool("pins_list").count("\n") == 2


def test_the_marker_is_a_setting():
    settings = {"pinned-notes": {"marker": "KEEP:"}}
    reply = check_any_cut(PLUGINS, "PIN: no\nKEEP: yes\nDone.", settings=settings)
    assert reply.text == "PIN: no\n📌 yes\nDone."
