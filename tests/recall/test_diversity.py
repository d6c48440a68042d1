import pytest

ODD = "Noor is allergic to the oat milk that the office puts in coffee"
FILLERS = ["really", "always", "still", "just simply", "honestly", "clearly", "evidently"]


def top(ledger, query, *texts, limit=5):
    for text in texts:
        ledger.remember(text)
    return [memory.content for memory in ledger.recall(query, limit=limit)]


@pytest.mark.parametrize("query", ["Noor coffee", "how does Noor like her coffee"])
@pytest.mark.parametrize("odd", [ODD, "Noor likes iced coffee", "Noor never likes black coffee"])
def test_restatements_give_way_to_the_memory_that_differs(ledger, query, odd):
    copies = ["Noor likes black coffee", *(f"Noor {word} likes black coffee" for word in FILLERS)]
    assert odd in top(ledger, query, odd, *copies, limit=3)


def test_so_do_paraphrases_and_those_of_another_script(ledger):
    odd = "У Нур аллергия на молоко, которое в офисе добавляют в кофе"
    verbs = ["любит", "пьёт", "предпочитает", "выбирает", "заказывает", "варит"]
    assert odd in top(ledger, "Нур кофе", odd, *(f"Нур {verb} чёрный кофе" for verb in verbs))


def test_the_one_that_differs_is_found_behind_hundreds(ledger):
    copies = [f"Noor likes black coffee (chat {number})" for number in range(200)]
    assert ODD in top(ledger, "Noor coffee", *copies[:100], ODD, *copies[100:])


def test_facts_about_other_names_are_no_copies(ledger):
    facts = {f"Ada works with {name}" for name in ("Bo", "Cy", "Di", "Ed", "Flo")}
    other = "Ada once said that the work of the late shift is hard"
    assert set(top(ledger, "who does Ada work with", *facts, other)) == facts


def test_like_facts_do_not_give_way_to_a_weaker_match(ledger):
    facts = {f"Noor is allergic to {food}" for food in ("nuts", "eggs", "soy", "milk", "fish")}
    others = ["Noor plays chess", "Piet is allergic to cats"]
    assert set(top(ledger, "what is Noor allergic to", *facts, *others)) == facts
