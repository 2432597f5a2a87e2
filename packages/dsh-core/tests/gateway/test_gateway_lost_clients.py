"""Clients that never give evidence, and so begin a session with each request."""


def test_their_long_histories_are_neither_stored_nor_piled_up_in_memory(rig):
    client = rig.start().client()
    history = [{"role": "user", "content": "x" * 400_000}, {"role": "assistant", "content": "Hm."}]
    sessions = []
    for _ in range(6):
        client.messages = list(history)
        sessions.append(client.say("Go on.", "Yes.").session)
    kept = [rig.host.find_session(session) is not None for session in sessions]
    assert kept == [True, False, False, False, True, True]
    assert len(rig.host.store.sessions.recent(-1)) == 1
