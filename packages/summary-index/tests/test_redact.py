import pytest

from dsh_core import SECRET_MASK, mask_secrets

# Put together here, so that scanners do not take this file for a leak.
BODY = "Zq7x_Wv9Kd2mPa4LtYc8Rn3B"
PLAIN = BODY.replace("_", "")
PEM = f"-----BEGIN RSA PRIVATE KEY-----\n{(PLAIN + chr(10)) * 60}-----END RSA PRIVATE KEY-----"
LEAKS = [
    "sk" + f"-proj-{BODY}",
    "gh" + f"p_{BODY}",
    "xox" + f"b-12-{BODY}",
    "AK" + "IAZQ7XWV9KD2MPA4LT",
    f"eyJhbGciOiJIUzI1NiJ9.eyJ{BODY * 30}.{BODY}",
    PEM,
    f"postgres://admin:{BODY}@db.internal/app",
    f"https://example.com/hook?token={BODY}&x=1",
    f"Authorization: Bearer {BODY}",
    f"authorization: Basic {PLAIN}==",
    f"export AWS_SECRET_ACCESS_KEY={BODY}/{BODY}/a",
    f'{{"apiKey": "{BODY}"}}',
    f'{{\\"client_secret\\":\\"{BODY}\\"}}',
    f"password: {BODY}",
    f"DB_PASS = '{BODY} and more'",
    f"deploy --token {BODY}",
    f"密码：{BODY}",
    f"DEEPSEEK_KEY={PLAIN}",
    f"SECRET_KEY_BASE={PLAIN}",
    f'api_key: str = "{PLAIN}"',
    f'os.environ["API_KEY"] = "{PLAIN}"',
    f'password = "{PLAIN} {BODY}"',
    f"password:\n  {PLAIN}",
    f"<password>{PLAIN}</password>",
    f"The password is {PLAIN}",
    f'"auth": "{PLAIN}=="',
    f"Set-Cookie: session={PLAIN}; Path=/",
    f"curl -u admin:{BODY} localhost",
    f"https://{PLAIN}@errors.example.com/2",
    f"https://example.com/file?sv=2020&sig={PLAIN}%3D",
    f"https://example.com/maps?key={PLAIN}",
    "https://hooks.slack" + f".com/services/T01/B02/{BODY}",
    f"https://example.com/api/webhooks/123/{BODY}",
]


def leaked(text):
    return "zq7x" in text.lower() or "wv9kd2" in text.lower()


@pytest.mark.parametrize("leak", LEAKS, ids=range(len(LEAKS)))
def test_a_secret_is_masked_wherever_a_snippet_cuts_it(leak):
    text = f"before {leak}\nafter"
    assert SECRET_MASK in mask_secrets(text)
    assert mask_secrets(text).endswith("after")
    for start in range(0, len(text), 7):
        assert not leaked(mask_secrets(text, start, start + 25))


@pytest.mark.parametrize(
    "code",
    [
        "token = next_token()",
        "password: string;",
        "max_tokens=4096",
        "connect(password=password)",
        "apiKey: config.apiKey,",
        "TOKEN=$GITHUB_TOKEN",
        "the task-management-service-name",
        "https://example.com:8080/a@b",
        "the token expired",
        "sort_key=last_name",
        "key: Base64EncodedString",
        "--- PASS: TestMigrateV1ToV2Rows",
        "Refresh the token\ncommit 9f8e7d6c5b4a39281706f5e4d3c2b1a09f8e7d6c",
        "author 9f8e7d6c5b4a39281706f5e4d3c2b1a09f8e7d6c",
        "docker run -u 1000:1000 app",
        "ssh://git@example.com/app",
    ],
)
def test_code_about_secrets_stays(code):
    assert mask_secrets(code) == code


def test_secrets_stay_out_of_everything_but_the_read_event(agent, filler):
    a = agent()
    seq = a.sees("\nnear_name ".join(["", *LEAKS]) + filler)
    a.sees(f"it echoed {BODY}", tool="login", password=BODY, note=f"use {BODY}")
    (card,) = a.compact(f"## Goal\nLog in with token={BODY}")
    assert "near_name" in card
    found = a.search("near_name") + a.read(action="search", query="near_name", limit=20)
    assert SECRET_MASK in found
    (entry,) = a.entries
    assert not leaked(card + found + str(entry["anchors"]) + entry["summary"])
    assert not leaked(str(entry["sections"]) + entry["outcomes"][0]["text"])
    assert LEAKS[0] in a.read(seq=seq)


def test_an_argument_named_as_a_secret_is_one(agent, filler):
    a = agent()
    assert not leaked(a.card_after("done", tool="login", api_key=BODY, user="first_user"))
    assert not leaked(a.search("first_user"))


def test_a_command_that_may_hold_a_password_is_no_anchor(agent, filler):
    a = agent()
    for _ in range(3):
        a.sees(filler, tool="bash", command="mysql -uroot -phunter shop")
        a.sees(filler, tool="bash", command="make check")
    (card,) = a.compact()
    assert "`make check`" in card
    assert "hunter" not in card


def test_the_mask_is_never_part_of_an_anchor(agent, filler):
    a = agent()
    a.run.user(f"Set `token={BODY}` and fetch https://example.com/?token={BODY}{filler}")
    a.compact()
    (entry,) = a.entries
    assert (entry["status"], entry["anchors"]) == ("admitted", [])


def test_labelled_passwords_stay_off_the_card(agent, filler):
    a = agent()
    a.sees("define('DB_PASSWORD', 'Plum_Tree42');\n- name: ROOT_PASSWORD\n  value: Pear_Tree43")
    a.sees(f"saved Lime_Tree44{filler}", tool="set_env", name="DB_PASSWORD", value="Lime_Tree44")
    (card,) = a.compact()
    assert "ROOT_PASSWORD" in card
    assert "_Tree" not in card
