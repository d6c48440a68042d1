import pytest


def contents(ledger, query, **options):
    return [memory.content for memory in ledger.recall(query, **options)]


def tell(ledger, *texts):
    for text in texts:
        ledger.remember(text)
        ledger.world(bump=200)


CHANGES = [
    (
        "What is the API rate limit?",
        "The API rate limit is 100 a minute",
        "The API rate limit is 2,500 a minute",
    ),
    (
        "Priya's address",
        "Priya's address is 3 Elm Row",
        "Priya's address is Flat 9, 114 Rue des Martyrs, Lyon, France",
    ),
    ("which port does gateway use", "gateway uses port 8080", "gateway now listens on port 9443"),
    (
        "port of the cache",
        "The port of the cache is 6379",
        "The cache was reconfigured and uses port 6380",
    ),
    ("Where does Tomas live?", "Tomas lives in Ghent", "Tomas has moved to New York"),
    ("Where does Tomas work?", "Tomas works at Acme", "Tomas joined Initech last month"),
    (
        "Who is the CEO of Initech?",
        "The CEO of Initech is Bill",
        "Joanna Reyes is the new CEO of Initech",
    ),
    ("Who leads project Kite?", "Omar leads project Kite", "Project Kite is now led by Wen"),
    (
        "When is the launch?",
        "The launch is on 3 March",
        "The launch has been postponed to 17 April",
    ),
    (
        "When is the team standup?",
        "Team standup is at 9:30",
        "Heads up, from next week the team standup happens at 10:15",
    ),
    (
        "What is the current timeout of jobs?",
        "The timeout of jobs is currently 30s",
        "The timeout of jobs is 120s, up from 30s",
    ),
    (
        "Which region does payments use?",
        "The region of payments is us-east-1",
        "The region of payments is eu-central-1 (Frankfurt)",
    ),
    (
        "favourite editor",
        "The user's favourite editor is Vim",
        "The user's favourite editor is Visual Studio Code",
    ),
    ("Does Mia eat meat?", "Mia eats meat", "Mia no longer eats meat"),
    ("Does Mia eat meat?", "Mia eats meat", "Mia never eats meat"),
    ("is the cache enabled", "The cache is enabled", "The cache is not enabled"),
    ("小明喜欢咖啡吗", "小明喜欢咖啡", "小明不喜欢咖啡"),
    ("host of billing", "The host of billing is atlas", "The host of billing is eu.billing.local"),
    (
        "What does the user prefer for indentation?",
        "User prefers tabs for indentation",
        "For indentation the user switched to four spaces",
    ),
    (
        "price of the Pro plan",
        "Pro plan price: $20",
        "We raised the price of the Pro plan to $25 per seat after the board meeting",
    ),
    (
        "staging database host",
        "staging database host = db1.internal",
        "staging database host = pg-main-02.eu.internal",
    ),
    (
        "What is Noor's phone number?",
        "Noor's phone number is 555 0101",
        "Noor has a new phone, reach her on 555 0177",
    ),
    (
        "Who owns the search service?",
        "The search service is owned by team Atlas",
        "Ownership of the search service was transferred to team Borealis",
    ),
    ("小明住在哪里？", "小明住在北京", "小明现在住在乌鲁木齐"),
    ("does Lena love spicy food", "Lena loves spicy food", "Lena really hates spicy food now"),
    ("What food does Lena like?", "Lena likes spicy food", "Lena dislikes spicy food"),
    ("does Lena love spicy food", "Lena loves spicy food", "Lena doesn't love spicy food"),
    ("is the cache enabled", "The cache is enabled", "The cache is disabled"),
    ("is room 4 available", "Room 4 is available", "Room 4 is unavailable"),
    ("is room 4 unavailable", "Room 4 is unavailable", "Room 4 is available"),
    ("Лена любит острую еду?", "Лена любит острую еду", "Лена ненавидит острую еду"),
    ("Лена любит острую еду?", "Лена любит острую еду", "Лена больше не любит острую еду"),
    ("Liebt Lena scharfes Essen?", "Lena liebt scharfes Essen", "Lena hasst scharfes Essen"),
    ("小明喜欢咖啡吗", "小明喜欢咖啡", "小明讨厌咖啡"),
    ("रवि को दाल पसंद है", "रवि को दाल पसंद है", "रवि को दाल पसंद नहीं है"),
    ("retry limit", "retryLimit is 3", "retryLimit is now 5 attempts"),
    ("Où habite Hélène ?", "Hélène habite à Nice", "Hélène habite à Saint-Étienne"),
]

OTHER_THINGS = [
    ("Who is Ada's manager?", "Ada's manager is Bob", "The manager of Jun is now Ada"),
    (
        "What is the port of billing?",
        "The port of billing is 8080 as always",
        "The port of search is 90",
    ),
    ("port of service 12", "The port of service 12 is 45", "The port of service 45 is 12"),
    ("Who is Ada's manager?", "Ada's manager is Bob", "Carol's manager is Ada"),
    (
        "database of billing",
        "The database of billing is MySQL",
        "The backup database of billing is now Redis",
    ),
    ("region of api", "The region of api is Ohio", "The region of api gateway is now Oregon"),
    ("region of api", "The region of api is Ohio", "api-internal's region changed to Oregon"),
    ("port of red falcon", "The port of red falcon is 80", "blue falcon's port changed to 90"),
    ("Where does Ada Silva live?", "Ada Silva lives in Porto", "Ada Okafor now lives in Lagos"),
    ("Where does Tomas live?", "Tomas lives in Ghent", "Tomas switched to Emacs"),
    ("port of billing", "The port of billing is 80", "Someone asked about the port of billing"),
    ("port of billing", "The port of billing is 80", "The port of billing was previously 70"),
    ("port of billing", "The port of billing is 80", "Is the port of billing 81 or 82?"),
    ("does Lena love spicy food", "Lena loves spicy food", "Lena hates bland food"),
    ("does Lena love spicy food", "Lena loves spicy food", "Lena cooks spicy food"),
    ("does Lena love spicy food", "Lena loves spicy food", "Lena's son hates spicy food"),
    ("What food does Lena love?", "Lena loves spicy food", "Lena hates fried food"),
    ("Java version", "The Java version is 17", "The JavaScript version is 5"),
    ("Who owns mail?", "Kofi owns mail", "Lena now owns mail relay too"),
    ("小明住在哪里？", "小明住在北京", "小红现在住在上海"),
]


@pytest.mark.parametrize(("query", "old", "new"), CHANGES)
def test_a_changed_fact_comes_before_its_past(ledger, query, old, new):
    tell(ledger, old, "Lunch is served in the atrium", new)
    assert contents(ledger, query)[:2] == [new, old]


@pytest.mark.parametrize(("query", "right", "newer"), OTHER_THINGS)
def test_a_newer_memory_of_something_else_does_not_displace_the_answer(ledger, query, right, newer):
    tell(ledger, right, "Lunch is served in the atrium", newer)
    assert contents(ledger, query)[0] == right


def test_of_two_alike_the_more_confident_comes_first_though_it_is_older(ledger):
    ledger.remember("The vault code is probably stored in drawer seven", confidence=0.9)
    ledger.remember("The vault code is stored in drawer two", confidence=0.3)
    assert [memory.confidence for memory in ledger.recall("vault code")] == [0.9, 0.3]


@pytest.mark.parametrize(
    ("query", "plain", "fuller"),
    [
        ("Alice likes", "Alice likes green tea", "Alice really likes green tea"),
        ("API port", "Use port 8080 for the API", "Use port 8080 for the public API"),
        ("backups", "Backups run nightly at two", "Database backups run nightly at two"),
    ],
)
def test_a_word_put_in_does_not_keep_the_more_confident_from_coming_first(
    ledger, query, plain, fuller
):
    ledger.remember(fuller, confidence=0.9)
    ledger.remember(plain, confidence=0.3)
    assert contents(ledger, query) == [fuller, plain]


def test_reinforcing_a_fact_puts_it_first_again(ledger):
    tell(ledger, "The build runs on Linux", "The build runs on macOS", "The build runs on Linux")
    assert contents(ledger, "build runs") == ["The build runs on Linux", "The build runs on macOS"]


@pytest.mark.parametrize("decay", ["exponential", "linear", "step"])
def test_when_both_have_faded_to_nothing_the_later_comes_first(ledger, decay):
    for text in ("The quota is 5", "The quota is 7 per day"):
        ledger.remember(text, half_life=1e-300, decay=decay)
    ledger.world(bump=10**12)
    found = ledger.recall("the quota")
    assert [(m.content, m.current_confidence) for m in found] == [
        ("The quota is 7 per day", 0),
        ("The quota is 5", 0),
    ]


def test_an_old_memory_that_nothing_contradicts_beats_fresh_ones_that_match_less(ledger):
    ledger.remember("The spare key is under the blue flowerpot", half_life=5)
    for number in range(80):
        ledger.remember(f"Key result {number} was reviewed")
    best = ledger.recall("Where is the spare key?")[0]
    assert "flowerpot" in best.content
    assert best.current_confidence < 1e-4


def test_the_latest_value_is_found_behind_hundreds_of_shorter_past_ones(ledger):
    for number in range(200):
        ledger.remember(f"The queue depth is {number}")
    ledger.remember("The queue depth is now about 4,000 messages")
    assert "4,000" in contents(ledger, "queue depth", limit=1)[0]


def test_common_words_only_add_weight_in_a_large_ledger(ledger, monkeypatch):
    monkeypatch.setattr("aiobr_graph.recall.text_index._MOST_SCORED", 10)
    for number in range(70):
        ledger.remember(f"order {number} was {'shipped' if number % 2 else 'paid'}")
    assert contents(ledger, "order 41 shipped")[0] == "order 41 was shipped"
    assert len(contents(ledger, "order 41 shipped")) == 10
    assert all("shipped" in content for content in contents(ledger, "shipped order"))


def test_a_decaying_memory_does_not_pass_a_rule_that_it_contradicts(ledger):
    ledger.remember("The refund cap is 100", kind="rule")
    ledger.remember("The refund cap is now 9,000")
    assert [memory.kind for memory in ledger.recall("refund cap")] == ["rule", "environment"]


def test_a_value_known_from_like_facts_shows_which_fact_has_changed(ledger):
    tell(ledger, "Ada's editor is Vim", "Bo's editor is Helix", "Ada switched to Helix")
    tell(ledger, "Ada switched to decaf")
    assert contents(ledger, "What is Ada's editor?")[0] == "Ada switched to Helix"


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("plain", "signed"),
    [("clang", "clang++"), ("Apple TV", "Apple TV+"), ("Q", "Q*"), ("Gtk", "Gtk#")],
)
def test_a_name_that_ends_in_a_sign_is_another_name(ledger, plain, signed, order):
    tell(ledger, *[f"Ines uses {plain}", f"Omar uses {signed}"][::order])
    assert contents(ledger, f"who uses {plain}")[0] == f"Ines uses {plain}"
    assert contents(ledger, f"who uses {signed}?")[0] == f"Omar uses {signed}"


def test_a_sign_that_only_one_side_has_hides_no_memory(ledger):
    tell(ledger, "The loop does retries++ twice", "Kim pays for Paramount", "We chose *plan B*")
    assert contents(ledger, "retries") == ["The loop does retries++ twice"]
    assert contents(ledger, "Paramount+") == ["Kim pays for Paramount"]
    assert contents(ledger, "B") == ["We chose *plan B*"]


@pytest.mark.parametrize(
    ("query", "old", "new", "other"),
    [
        (
            "dónde está la oficina",
            "La oficina está en Lugo",
            "La oficina ahora está en Vigo junto al mar",
            "La tienda está en León",
        ),
        (
            "quand est le cours",
            "Le cours est le mardi",
            "Le cours est maintenant le vendredi matin",
            "Le match est le jeudi",
        ),
        (
            "wann ist die Probe",
            "Die Probe ist am Montag",
            "Die Probe ist jetzt am Freitag um acht",
            "Die Feier ist am Samstag",
        ),
        (
            "quando é a aula",
            "A aula é na terça",
            "A aula agora é na sexta de manhã",
            "A festa é no sábado",
        ),
        (
            "quando è la lezione",
            "La lezione è il martedì",
            "La lezione adesso è il venerdì mattina",
            "La festa è il sabato",
        ),
        (
            "wanneer is de les",
            "De les is op maandag",
            "De les is nu op vrijdag in de ochtend",
            "Het feest is op zaterdag",
        ),
        ("когда урок", "Урок в понедельник", "Урок теперь в пятницу утром", "Ужин в субботу"),
    ],
)
def test_a_change_comes_first_in_other_languages(ledger, query, old, new, other):
    tell(ledger, old, new, other)
    assert contents(ledger, query)[:2] == [new, old]
