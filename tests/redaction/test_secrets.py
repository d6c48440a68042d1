import pytest
from hypothesis import given
from hypothesis import strategies as st

from aiobr_graph.redaction.secrets import REDACTED, Redactor, for_sharing
from tests.ledgers import chat, files_holding, write_json

# Put together here, so that no scanner takes this file for a leak.
BODY = "a1B2c3D4e5F6g7H8i9J0" * 2
HASH = "9fceb02d0ae598e95dc970b74767f19372d61af8"
KEYS = [
    *(
        prefix + BODY
        for prefix in ("sk-", "sk-proj-", "sk-ant-api03-", "ghp_", "github_pat_", "glpat-")
    ),
    *(prefix + BODY for prefix in ("xoxb-", "AIza", "hf_", "npm_", "sk_live_")),
    *(prefix + BODY for prefix in ("hvs.", "dckr_pat_", "lin_api_", "glrt-", "ATATT3")),
    "AKIA" + BODY[:16].upper(),
    f"eyJ{BODY}.eyJ{BODY}.{BODY}",
    "-----BEGIN RSA " + f"PRIVATE KEY-----\n{BODY}\n-----END RSA " + "PRIVATE KEY-----",
]


@pytest.mark.parametrize("key", KEYS)
def test_a_key_is_known_by_its_shape(key):
    redactor = Redactor()
    assert redactor.text(f"Use {key} now") == f"Use {REDACTED} now"
    assert redactor.text(f"密钥是{key}。") == f"密钥是{REDACTED}。"
    assert redactor.count == 2


@pytest.mark.parametrize(
    "form",
    [
        "password={}",
        "export DB_PASSWORD='{}' && run",
        "AWS_SECRET_ACCESS_KEY = {}",
        'broken {{"api_key": "{}", ',
        'escaped {{\\"client_secret\\": \\"{}\\"}}',
        "password: {}\nuser: me",
        "my password is {} thanks",
        "Authorization: Bearer {}",
        "Authorization: Basic {}",
        "X-Api-Key: {}",
        "postgresql://me:{}@db.example/app",
        "https://example.org/?access_token={}&page=2",
        "login --password {} --user me",
        "curl -u me:{} https://example.org",
        "密码：{}，谢谢",
        "<db><password>{}</password></db>",
        "**Password:** {}",
        "Password for admin: {}",
        "password: `{}`",
        "password = b'{}'",
        'password: str = "{}"',
        "os.environ['API_KEY'] = '{}'",
        "SECRET_KEY_BASE        = {}",
        "Authorization: ApiKey {}",
        "mysql -u root -p{} shop",
        "sshpass -p {} ssh host",
        "DB_PASSWORD_PROD={} ./deploy",
        "DB_PASSWORD_REPLICA={} ./deploy",
        "API_KEY_PROD={}; make",
        "CI_TOKEN_2={} && make",
        "PGPASSWORD={} psql",
        "Server=db;Password={};Encrypt=true",
        "$env:API_TOKEN = '{}'",
        "java -Dspring.datasource.password={} -jar app.jar",
        "aws configure set aws_secret_access_key {}",
        "npm config set //registry.example/:_authToken {}",
        "FROM python\nENV API_TOKEN {}\nRUN make",
        "docker login -u me -p {} registry.example",
        "echo {} | docker login -u me --password-stdin",
        "curl -s https://example.org \\\n  -H 'Accept: */*' \\\n  -u me:{}",
        "curl -su 'me:{}' https://example.org",
        "redis-cli -h cache -a {} ping",
        "sqlcmd -S db -U sa -P '{}'",
        "keytool -list -storepass {}",
        "openssl rsa -in key.pem -passin pass:{}",
        "gh secret set DEPLOY --body {}",
        "htpasswd -bc users me {}",
        "CREATE USER me IDENTIFIED BY '{}';",
        "ALTER ROLE me WITH PASSWORD '{}';",
        "machine example.org login me password {}",
        "    client-key-data: {}\n",
        "- name: DB_PASSWORD\n  value: {}\n",
        "kind: Secret\ndata:\n  dsn: {}\n",
        "password: |\n  {}\n",
        '<add key="ClearTextPassword" value="{}" />',
        "define('DB_PASSWORD', '{}');",
        "requests.get(url, auth=('me', '{}'))",
        "me:{}@tcp(db:3306)/shop",
        "The API key is {} now",
    ],
)
def test_a_secret_is_known_by_its_name_in_text(form):
    text, hidden = form.format("Tr0ub4dor3x"), form.format(REDACTED)
    assert Redactor().text(text) == Redactor().text(hidden) == hidden
    assert Redactor().json({"command": text}) == {"command": hidden}


@pytest.mark.parametrize(
    "password", ["Xk9&mP2q", "Xk9(mP2q", "Summer(2024)", "ab/Cd+9=", "p@ss;w0rd,x", "(Xk9mP2qrs"]
)
@pytest.mark.parametrize(
    "form",
    [
        "DB_PASSWORD={} ./deploy",
        "mysql --password={} shop",
        "docker login -p '{}' registry.example",
        "psql postgres://me:{}@db.example/app",
    ],
)
def test_a_password_with_punctuation_goes_whole(form, password):
    assert Redactor().text(form.format(password)) == form.format(REDACTED)


@pytest.mark.parametrize("before", ["line\\n", "key%3D", "\x1b[32m", "\x1b[1m", "MY_"])
@pytest.mark.parametrize("key", KEYS[:4])
def test_a_key_is_found_straight_after_an_escape(before, key):
    assert Redactor().text(before + key) == before + REDACTED


@pytest.mark.parametrize(
    "value",
    [
        f"Cookie: theme=dark; sid={BODY}",
        f"https://{BODY}@git.example/repo",
        f"https://maps.example/?key={BODY}",
        f"STRIPE_KEY={BODY}",
        f"- name: DB_PASSWORD\n  value: correct horse {BODY}",
        f"self.password = {BODY}",
        f"PASS: {BODY}",
        f'password="ab\\"{BODY}"',
        f"password={BODY * 200}",
        f'password="{BODY * 200}"',
        {"args": ["login", "--password", BODY]},
        {"headers": [["X-Api-Key", BODY]]},
        {"Name": "DB_PASSWORD", "Value": BODY},
        {"element": "Password field", "text": BODY},
        {"password": {"old": BODY}, "password_confirmation": BODY, "SecretString": BODY},
        {"api_keys": {"weather": BODY}, "access_tokens": [BODY]},
        {"auth": BODY},
        {"STRIPE_KEY": BODY},
        {"command": ["docker", "login", "-p", BODY]},
        {"kind": "Secret", "data": {"dsn": BODY}},
        f'{{"auths": {{"registry.example": {{"auth": "{BODY}=="',
        f"ngrok authtoken {BODY}",
    ],
    ids=lambda value: str(value)[:30],
)
def test_no_part_of_a_secret_stays_wherever_it_is_put(value):
    assert BODY[:10] not in str(Redactor().json(value))


@pytest.mark.parametrize("form", ["MAILGUN_KEY={}", "DD_APP_KEY_2: {}", "--key {}", "key-{}"])
def test_a_hash_is_a_secret_under_the_name_of_a_key(form):
    assert HASH not in Redactor().text(form.format(HASH))


@pytest.mark.parametrize(
    "piece",
    ["secret=(", "key", "eyJ-", "://a:", "curl ", "a.", "<token>", "name: token ", "password:\n"],
)
def test_a_long_text_of_near_misses_is_left_alone(piece):
    # In quadratic time this would not end for minutes.
    text = piece * 2**15
    assert for_sharing(text) == text


@pytest.mark.parametrize(
    "name", ["password", "apiKey", "X-API-KEY", "refresh_token", "db_pass", "Cookie"]
)
def test_a_secret_is_known_by_its_key_in_json(name):
    value = {"deep": [{name: "hunter2"}], "headers": [{"name": name, "value": "hunter2"}]}
    assert "hunter2" not in str(Redactor().json(value))


@pytest.mark.parametrize(
    "value",
    [
        {
            "id": "3f2b8c1e-9d4a-4f6b-8a2c-1e5d7f9b3a6c",
            "commit": "9fceb02d0ae598e95dc970b74767f19372d61af8",
        },
        {
            "payment_id": "credit_card_4421486",
            "key": "refund-policy",
            "call": "call_oIHazX6yQrB8hUwl4cRilFKj",
        },
        {"max_tokens": 100, "next_page_token": "abc123def456", "token_count": 7, "PWD": "/home/me"},
        {"passengers": ["a"], "boarding_pass": "BP-12345", "token": "USDC", "has_password": True},
        "The password is incorrect. Invalid token: expired yesterday",
        "task-1234567890123456789012 and sk-learn-is-a-library-for-python",
        "password = get_password(user)\ntoken: str = None\nhttps://example.org:8080/a@b",
        "Send the bearer token in a header",
        {"is_secret": 1, "prior_authorization": "PA-2024-001", "max_token": 9, "auth": "oauth2"},
        {"token": "0x" + "6B17" * 10, "IDEMPOTENCY_KEY": BODY, "credentials": {"client_id": BODY}},
        {"password": {"type": "string", "description": "Yours"}, "columns": ["token", "user_id"]},
        "Client(api_key=api_key) in pwd: C:\\Users and http://host:80?email=a@b.c",
        f"PUBLIC_KEY={BODY} ?key=refund-policy-of-the-shop-2 mysql --port 3306",
        f"git checkout {HASH} && CACHE_KEY={HASH} make && docker run -p 8080:80 -u 1000:1000 app",
        "ssh -p 2222 login.example; mkdir -p login; mysql -p shop; open http://host:3000/@me",
        "TOKEN_FILE=/run/token PASSWORD_MIN_LENGTH=12 TOKEN_URL=https://example.org/oauth2",
        "docker login -p $PASSWORD; curl -u me:${TOKEN} x; API_KEY=$(cat key) TOKEN=${{ x.y }}",
        "token = lexer.next_token();\nuser.password = new_password\nsecret = b64decode(blob)",
        "--- PASS: TestParseURLWithIPv6 (0.00s)\nPASS: tests/misc/sha256sum",
        "PASS: Fraction(1000000000000000003, 2)",
        "npm i https://registry.example/@scope/pkg; --password-stdin < file; key=lambda x: x[0]",
    ],
)
def test_ordinary_ids_and_words_stay(value):
    redactor = Redactor()
    assert (redactor.json(value), redactor.count) == (value, 0)


@given(
    st.lists(
        st.sampled_from(
            [*KEYS[:2], "password", "token", "=", ": ", '"', " ", "x9y8z7", "://u:", "@", "Bearer "]
        ),
        max_size=8,
    )
)
def test_redacting_twice_changes_nothing_more(pieces):
    once = Redactor().text("".join(pieces))
    assert Redactor().text(once) == once


def test_no_secret_reaches_the_disk_and_the_count_is_shown(ledger, aiobr, tmp_path):
    ledger.config(redact_patterns=[r"CORP-\d{6}"])
    with ledger.run(f"Use {KEYS[0]}") as run:
        run.step(
            "a",
            arguments={"password": BODY},
            result=f"{KEYS[3]} " + "x" * 20_000,
            cue="CORP-123456",
        )
        run.step("b", result={"token": BODY}, error=f"bad {KEYS[1]}")
        run.finish(answer=KEYS[2])
    assert run.redacted == 7
    assert "Redacted 1 secret" in aiobr("remember", f"key {KEYS[0]}").stderr
    log = write_json(tmp_path / "log.json", chat("g", ("a", {"secret": BODY}, "ok")))
    assert "1 secret redacted" in aiobr("import", log).stdout
    ledger.evolve()
    assert (
        files_holding(tmp_path / "ledger", BODY)
        == files_holding(tmp_path / "ledger", "CORP-1")
        == []
    )


def test_redaction_can_be_turned_off(ledger):
    ledger.config(redact=False)
    assert ledger.remember(KEYS[0]).content == KEYS[0]


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ("cd /home/ada/shop && cat /Users/ada.l/x /root/y", "cd ~/shop && cat ~/x ~/y"),
        ("C:\\Users\\Ada Lovelace\\app.py", "~\\app.py"),
        ("git config user.email ada+x@example.org", "git config user.email {}"),
        ("call +44 20 7946 0958 or (212) 555-0147", "call {} or {}"),
        ("pay 4111 1111 1111 1111, GB82 WEST 1234 5698 7654 32", "pay {}, {}"),
        ("ssh 10.1.2.3 -L 127.0.0.1:80", "ssh {} -L 127.0.0.1:80"),
        (f"./deploy {BODY} --to=x7Kq9-mP2vL8nR4w {HASH}", "./deploy {} --to={} {}"),
    ],
)
def test_what_is_shared_also_loses_personal_values_and_random_words(text, shared):
    assert Redactor().text(text) == text
    assert for_sharing(text) == for_sharing(for_sharing(text)) == shared.replace("{}", REDACTED)


@pytest.mark.parametrize(
    "text",
    [
        "git clone git@example.org:shop/app && npm i left-pad@1.3.0 && pip install x==1.2.3.4",
        "ModuleNotFoundError: No module named 'sklearn' in src/home/views.py, 2024-05-15T10:00:00Z",
        "-rw-r--r-- 1 app app 4096 2024-05-15 10:00 search?q=%22rate+limit%22+is:issue",
        "getElementsByTagName XMLHttpRequest sha256sum x86_64-linux-gnu update_reservation_flights",
    ],
)
def test_commands_and_errors_are_shared_as_they_are(text):
    assert for_sharing(text) == text


@pytest.mark.parametrize(
    "command", ["DB_PASSWORD_PROD=correcthorse ./deploy", "./deploy /home/correcthorse/app"]
)
def test_a_secret_that_the_ledger_holds_reaches_no_skill_md_and_no_site(ledger, tmp_path, command):
    ledger.config(redact=False)
    for task in range(6):
        with ledger.run("Deploy the shop", task=str(task)) as run:
            run.step("build", result={"image": f"image-{task}"})
            run.step("deploy", arguments={"image": f"image-{task}", "how": command})
            run.finish("success")
    ledger.compress()
    assert "correcthorse" in str(ledger.approve(ledger.skills()[0]).procedure)
    assert ledger.export_skills(tmp_path / "out" / "skills")
    ledger.publish(tmp_path / "out" / "site", base="https://example.org/")
    assert files_holding(tmp_path / "out", "correcthorse") == []


def numbered(form, first=8):
    return lambda lines: [form.format(n, line) for n, line in enumerate(lines, first)]


PREFIXES = {
    "none": numbered("{1}"),
    "Read": numbered("{:6}→{}"),
    "Read, unpadded": numbered("{}\t{}"),
    "cat -n": numbered("{:6}\t{}", 98),
    "grep -n": numbered("{}:{}"),
    "grep -rn": numbered("deploy/k8s/app-2.yaml:{}:{}"),
    "grep -A": lambda lines: [
        f"a.yaml{sign}{n}{sign}{line}"
        for n, line in enumerate(lines, 8)
        for sign in [":" if "password" in line.lower() else "-"]
    ],
    "added": numbered("+{1}"),
    "removed": numbered("-{1}"),
    "changed": lambda lines: [("+" if "Tr0ub" in line else " ") + line for line in lines],
    "diff": numbered("> {1}"),
    "numbered diff": numbered("{:4} +{}"),
    "bat": numbered("{:4}   │ {}"),
    "blame": lambda lines: [
        f"{n * 123456789:08x} ({['Ann Lee', 'Bo     '][n % 2]} 2026-01-0{n % 9} {n:2}) {line}"
        for n, line in enumerate(lines, 8)
    ],
    "compose": numbered("web-1  | 2026-01-02T10:00:{:02}.120Z {}"),
    "levels": lambda lines: [f"[{['INFO', 'DEBUG'][n % 2]}] {x}" for n, x in enumerate(lines)],
    "comment": numbered("# {1}"),
    "colours": numbered("\x1b[32m\x1b[K{}\x1b[m\x1b[K:\x1b[1m{}\x1b[0m"),
    "CRLF": numbered("{}:{}\r"),
}
SPANNING = [
    "env:\n  - name: DB_PASSWORD\n    value: {}\n  - name: PORT\n    value: keep_8080",
    'env:\n- name: "DB_PASSWORD"\n  # in production\n  value: "{}"',
    "- name: DB_PASSWORD\n  value: >-\n    {}\n- name: keep_8080",
    "db:\n  password: |\n    {}\n    {}\n  port: keep_8080",
    "db:\n  password:\n    {}\n  port: keep_8080",
    "DB_PASSWORD:\n  description: keep_8080\n  value: {}",
    "kind: Secret\ndata:\n  dsn: {}\n\n# the second\n  other: {}\ntype: keep_8080",
    "stringData:\n  dsn: |\n    {}\nkind: Secret\ntype: keep_8080",
    '{{\n  "kind": "Secret",\n  "data": {{\n    "dsn": "{}"\n  }},\n  "type": "keep_8080"\n}}',
    '[{{\n  "name": "DB_PASSWORD",\n  "value": "{}"\n}}, {{\n  "value": "keep_8080"\n}}]',
    'variable "db_password" {{\n  type    = string\n  default = "{}"\n}}',
    "<key>password</key>\n<string>{}</string>\n<key>port</key>\n<string>keep_8080</string>",
    "<property>\n  <name>db.password</name>\n  <value>{}</value>\n</property>",
    "- value: {}\n  name: DB_PASSWORD\n- value: keep_8080\n  name: PORT",
    '[{{"value":"keep_8080","name":"PORT"}},{{"value":"{}","name":"API_TOKEN"}}]',
    "- default: none\n  name: DB_PASSWORD\n  value: {}",
    "- name: DB_PASSWORD\n  value:\n    {}",
    "args:\n- --db-password\n- {}\n- keep_8080",
    '{{\n"app.yaml": "db:\\n  password: |\\n    {}\\n  port: keep_8080\\n"',
    "<password>\n  {}\n</password>",
    'const password =\n  "{}";',
    'PASSWORD = (\n    "{}"\n)',
]


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_secret_that_spans_lines_goes_whatever_stands_before_them(prefix):
    for form in SPANNING:
        shown = "\n".join(PREFIXES[prefix](form.format(*["Tr0ub4dor3x"] * 2).split("\n")))
        hidden = shown.replace("Tr0ub4dor3x", REDACTED)
        assert Redactor().text(shown) == Redactor().text(hidden) == hidden
        assert Redactor().json({"stdout": shown}) == {"stdout": hidden}
        assert "Tr0ub" not in str(Redactor().json({"lines": shown.split("\n")}))


@pytest.mark.parametrize(
    "form",
    [
        '[{{"name":"API_TOKEN","value":"{}"}},{{"name":"PORT","value":"8080"}}] and more',
        'applied: {{\\"env\\":[{{\\"name\\":\\"API_TOKEN\\",\\"value\\":\\"{}\\"}}]}}',
        "- {{name: API_TOKEN, value: {}}}",
        "   - name: API_TOKEN\n-    value: {}\n+    value: {}\n",
        "define( 'DB_PASSWORD', '{}' );",
        "DB_\x1b[01;31m\x1b[KPASS\x1b[m\x1b[KWORD=\x1b[32m{}\x1b[0m",
    ],
)
def test_a_secret_goes_from_a_field_beside_its_name(form):
    text = form.format(*["Tr0ub4dor3x"] * 2)
    assert Redactor().json([text]) == [text.replace("Tr0ub4dor3x", REDACTED)]


@pytest.mark.parametrize("prefix", ["none", "Read", "grep -n", "added", "CRLF"])
@pytest.mark.parametrize(
    "code",
    [
        "const token = parser.getToken();",
        'echo "const token = parser.getToken();" >> a.ts',
        "$token = $request->bearerToken();\n$password = $_POST['password'];",
        "const token = `${{a}}.${{b}}`;",
        "const token2 = error40 ?? this.last;",
        "this.privateKey = json3.private_key;",
        "return {{ token: r9.credentials.access_token, res }};",
        "api = connect(token=token).create(name)",
        "def login(user, password=None):",
        "if token is Name.Other:\n    emit(token2)",
        "headers.Authorization = `Bearer ${{process.env.KEY ?? ''}}`;",
        "if not password:\n    raise_error2(user)",
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      key: db\n- value: keep_8080",
        "secrets:\n  - db_password\nport: 8080",
        "The --api-key flag is optional",
    ],
)
def test_code_stays(code, prefix):
    text = "\n".join(PREFIXES[prefix](code.format().split("\n")))
    assert Redactor().text(text) == text
