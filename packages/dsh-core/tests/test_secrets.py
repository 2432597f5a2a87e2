import json
import subprocess
import sys
import time

import pytest

from dsh_core import SECRET_MASK, find_secrets, mask_secrets

LAYOUTS = [
    "define('DB_PASSWORD', '¤');",
    'props.setProperty("db.password", "¤");',
    'os.getenv("API_TOKEN", "¤")',
    'source.setPassword("¤");',
    'requests.get(url, auth=("ann", "¤"))',
    "smtp.login('ann', '¤')",
    "<password>¤</password>",
    '<wsse:Password Type="text">¤</wsse:Password>',
    "<dbPassword>\n    ¤\n</dbPassword>",
    "<password><![CDATA[¤]]></password>",
    "<key>Password</key>\n\t<string>¤</string>",
    "<name>db.password</name>\n  <value>¤</value>",
    '<add key="SmtpPassword" value="¤" />',
    "- name: DB_PASSWORD\n  value: ¤",
    '    12→  - name: DB_PASSWORD\n    13→    value: "¤"',
    "+  - name: API_TOKEN\n+    value: ¤",
    "app.yaml:12:  - name: DB_PASSWORD\napp.yaml-13-    value: ¤",
    "- value: ¤\n  name: DB_PASSWORD",
    '{"name": "DB_PASSWORD", "value": "¤"}',
    'name  = "db_password"\n  value = "¤"',
    "machine example.com login ann password ¤",
    "machine example.com\n  login ann\n  password ¤",
    "db.internal:5432:shop:ann:¤",
    "ann:¤@tcp(db:3306)/shop",
    'env["DB_PASSWORD"] = "¤"',
    'password: str = "¤"',
    'if password == "¤":',
    "CREATE USER ann IDENTIFIED BY '¤';",
    "ALTER ROLE ann WITH PASSWORD '¤';",
    "DB_PASSWORD=¤",
    "**Password:** `¤`",
    "mysql -uroot -p¤ shop",
    "mysqldump -h db \\\n  -u root -p'¤' shop",
    'mysql -e "select 1; select 2" -p¤',
    "sshpass -p ¤ ssh ann@db",
    "docker login -u ann -p ¤ registry.example.com",
    "redis-cli -h cache -a ¤ ping",
    "sqlcmd -S db -U sa -P ¤",
    "ldapsearch -x -D cn=admin -w ¤",
    "sqlplus ann/¤@db",
    "unzip -P ¤ backup.zip",
    "openssl rsa -in key.pem -passin pass:¤",
    "htpasswd -bc .htpasswd ann ¤",
    "echo '¤' | sudo -S true",
]
# Here a plain word is more likely prose or code.
LOOSE_LAYOUTS = [
    "requirepass ¤",
    "ENV DB_PASSWORD ¤",
    "keytool -list -storepass ¤",
    "Server=db;Uid=ann;Pwd=¤;",
    "DB_PASSWORD_PROD=¤",
    "  pass: ¤",
    "${DB_PASSWORD:-¤}",
    "password: |\n  ¤",
    "The password for the staging database is ¤",
    "密码是 ¤",
    "| password | ¤ |",
]
CASES = [(layout, "swordfish") for layout in LAYOUTS] + [
    (layout, password)
    for layout in LAYOUTS + LOOSE_LAYOUTS
    for password in ("Plum_Tree42", "c0rrect-horse!9")
]


@pytest.mark.parametrize(("layout", "password"), CASES)
def test_a_labelled_password_is_masked_and_nothing_else(layout, password):
    text = f"before\n{layout}\nafter"
    assert mask_secrets(text.replace("¤", password)) == text.replace("¤", SECRET_MASK)


@pytest.mark.parametrize(
    "text",
    ['define("DB_PASSWORD", "Plum_Tree42");', "- name: DB_PASSWORD\n  value: Plum_Tree42\n"],
)
def test_the_escapes_of_json_hide_no_password(text):
    assert "Plum" not in mask_secrets(json.dumps({"content": text}))


@pytest.mark.parametrize("line", ["DB_PASSWORD=a1&b;c(d", 'password = "it\'s mine"'])
def test_punctuation_does_not_end_a_password(line):
    assert mask_secrets(line).rstrip('"').endswith(SECRET_MASK)


@pytest.mark.parametrize(
    "text",
    [
        "define('DB_HOST', 'db_primary');",
        "define('DB_PASSWORD', getenv('DB_PASSWORD'));",
        "fields = ('password', 'last_login')",
        "$request->only('password', 'email')",
        'getpass("Password: ")',
        "<password>${env.DB_PASSWORD}</password>",
        "<label>Password</label>",
        '<input type="password">Sign in</input>',
        "<passwordPolicy>strict_v2</passwordPolicy>",
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      name: db-credentials",
        "- name: DB_HOST\n  value: db1\n- name: DB_PASSWORD\n  valueFrom: {}",
        "- name: DB_PASSWORD_FILE\n  value: /run/secrets/db",
        "- name: MAX_TOKENS\n  value: 4096",
        "password:\n  type: string",
        "the password reset flow is in auth/reset_v2.py",
        "The password is hashed with bcrypt, and the password is required.",
        "password VARCHAR(255) NOT NULL",
        "PWD=/home/ann/shop2",
        "we pass `config_v2` to it, and pass user_id2 too",
        "tests pass: 120/120",
        "PASS src/totals.test.ts",
        "mysql -u root -p shop_db",
        "mysql -P3306 --port=3306 -h db",
        'mysql -p"$DB_PASSWORD" shop',
        "docker run --name mysql -p3306:3306 mysql",
        "docker run --name mongo -p 27017:27017 mongo",
        "mysql shop && mkdir -p build_v2",
        "ssh -p 2222 ann@db",
    ],
)
def test_a_look_alike_stays(text):
    assert mask_secrets(text) == text


def test_a_slice_is_masked_by_the_label_that_it_leaves_out():
    text = "<password>Plum_Tree42</password>"
    assert mask_secrets(text, 14, 23) == f"{SECRET_MASK}</"


@pytest.mark.parametrize(
    "unit",
    ["password ", "<password>", "password('", "mysql -x ", "echo ", "value: pwd ", "password=a1&"],
)
def test_the_time_is_linear(unit):
    def seconds(count):
        start = time.process_time()
        find_secrets(unit * count)
        return time.process_time() - start

    seconds(1)
    assert seconds(16_000) < 24 * seconds(2_000) + 0.05


def test_the_patterns_load_on_first_use():
    code = "import sys; from dsh_core import mask_secrets; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert b"api.secrets" in loaded
    assert b"secret_patterns" not in loaded
