import pytest


def contents(ledger, query):
    return [memory.content for memory in ledger.recall(query)]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("invoice totals", "fetchInvoiceTotals times out"),
        ("fetch_invoice_totals", "fetchInvoiceTotals times out"),
        ("fetchInvoiceTotals", "fetch_invoice_totals times out"),
        ("github", "The code is on GitHub"),
        ("GitHub", "The code is on github"),
        ("красная папка", "Договоры лежат в красной папке"),
        ("بريد", "أرسلنا الفاتورة بالبريد أمس"),
        ("Rechnung", "Die Rechnungen liegen im Keller"),
        ("Häuser", "Das Haus ist verkauft"),
        ("roja", "Los coches rojos están en el garaje"),
        ("cheval", "Les chevaux sont dans le pré"),
        ("fattura", "Le fatture sono nella cartella"),
        ("fatura", "Faturalar kırmızı klasörde"),
        ("kansio", "Laskut ovat punaisessa kansiossa"),
        ("faktura", "Fakturorna ligger på bordet"),
        ("fiets", "De fietsen staan in het hok"),
    ],
)
def test_a_word_is_found_in_another_form(ledger, query, text):
    ledger.remember(text, scope="u1")
    ledger.remember("Lunch is served in the atrium")
    assert [memory.content for memory in ledger.recall(query, scope="u1")] == [text]
    assert [memory.content for memory in ledger.recall(query, all_scopes=True)] == [text]


@pytest.mark.parametrize(
    "texts",
    [
        {"C": "Boot is in C", "C++": "Draw is in C++", "C#": "Setup is in C#"},
        {"दाल": "रवि को दाल पसंद है", "दिल": "मोहन का दिल कमज़ोर है"},
        {"Mario": "Mario vive en la costa", "Maria": "Maria vive en el norte"},
        {"port": "The port is shut", "porter": "José de la Cruz is the porter"},
    ],
)
def test_different_words_stay_apart(ledger, texts):
    for text in texts.values():
        ledger.remember(text)
    assert {word: contents(ledger, word) for word in texts} == {w: [t] for w, t in texts.items()}


def test_every_spelling_of_a_name_finds_the_others(ledger):
    texts = {"fetchTotals is slow", "fetch_totals was removed", "FETCH-TOTALS is a flag"}
    for text in texts:
        ledger.remember(text)
    assert set(contents(ledger, "fetchTotals")) == set(contents(ledger, "fetch_totals")) == texts
