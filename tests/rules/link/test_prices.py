import random
from datetime import UTC, datetime

import genai_prices
import pytest

from aiobr_graph import InvalidDataError, Usage, UsageError
from aiobr_graph.model.usage import TOKEN_KINDS
from aiobr_graph.rules.link.prices import price_of

# Dollars for a million tokens: 3 read, 0.3 cached, 3.75 written, 6 for an hour, 15 output.
MODEL = "claude-sonnet-4-5"
THEN = datetime(2025, 11, 1, tzinfo=UTC)
COST = "SELECT ?cost { ?x a aku:%s ; aku:listCost ?cost } ORDER BY ?x"


def costs(ledger, kind):
    ledger.evolve(fit=False)
    return [row["cost"] for row in ledger.query(COST % kind)]


@pytest.mark.parametrize("name", [MODEL, f"anthropic/{MODEL}", f"proxy/{MODEL}-20250929"])
def test_each_call_is_priced_by_kind_and_the_run_is_their_sum(ledger, name):
    run = ledger.run(model=name)
    run.step("a", input_tokens=1000, cache_read_tokens=10_000, output_tokens=100)
    run.step("b", cache_write_tokens=2000, hour_cache_tokens=1000)
    run.step("c")
    run.finish(other_usage=[Usage(output_tokens=1000, steps_before=3)])
    assert costs(ledger, "Transition") == pytest.approx([0.0075, 0.00975])
    assert costs(ledger, "Usage") == pytest.approx([0.015])
    assert costs(ledger, "Trajectory") == pytest.approx([0.03225])
    stored = ledger.replay(run.id)
    assert (stored.tokens, stored.output_tokens, stored.model) == (14_100, 1100, name)


def test_a_long_prompt_has_its_surcharge_and_a_total_of_many_calls_has_none(ledger):
    million = {"input_tokens": 10**6, "started_at": THEN}
    ledger.run(model=MODEL).finish(other_usage=[Usage(**million, steps_before=0), Usage(**million)])
    assert costs(ledger, "Usage") == pytest.approx([6, 3])


def test_a_model_with_no_price_is_named_until_the_user_gives_one(ledger):
    run = ledger.run(model=MODEL)
    run.step("a", output_tokens=10**6)
    run.step("b", model="home-made", input_tokens=1000, cache_read_tokens=1000)
    run.finish()
    ledger.run().finish()
    ledger.evolve(fit=False)
    report = ledger.report()
    assert (report.totals.list_cost, report.totals.priced_runs) == (15, 0)
    assert any("`home-made`" in claim.text for claim in report.sections[-1].claims)
    ledger.config(prices={"home-made": {"input": 1000, "output": 0}})
    report = ledger.report()
    assert (report.totals.list_cost, report.totals.priced_runs) == (17, 1)
    assert "has no list price" not in str(report.sections)


def test_a_later_finish_counts_the_tokens_afresh(ledger):
    run = ledger.run(model=MODEL)
    run.finish(other_usage=[Usage(output_tokens=5), Usage(output_tokens=6)])
    assert len(costs(ledger, "Usage")) == 2
    run.step("a", output_tokens=1)
    run.finish(other_usage=[Usage(output_tokens=7)], ended_by="limit", failed_tests=["t"])
    stored = ledger.replay(run.id)
    assert (stored.tokens, stored.ended_by, stored.failed_tests) == (8, "limit", ("t",))
    ledger.evolve(fit=False)
    assert len(ledger.query("SELECT * { ?x aku:listCost ?cost }")) == 3


@pytest.mark.parametrize("count", [-1, 1.5, "3", 2**60])
def test_a_count_that_is_no_whole_number_is_refused(ledger, count):
    run = ledger.run()
    run.step("a", input_tokens=1)
    with pytest.raises(InvalidDataError, match=r"inputTokens is .* one whole number"):
        run.step("a", input_tokens=count)


@pytest.mark.parametrize("price", [{"input": 1}, {"input": 1, "output": -1}, {"in": 1}, 3])
def test_a_malformed_price_is_refused(ledger, price):
    with pytest.raises(UsageError, match="dollars for a million"):
        ledger.config(prices={"m": price})


@pytest.mark.parametrize(
    ("corpus", "runs", "tokens", "dollars"),
    [("sessions-packmind", 98, 211_767_366, 161.73), ("sessions-entire", 46, 431_618_565, 372.52)],
)
def test_real_sessions_cost_what_ccusage_says(ledger, shared, corpus, runs, tokens, dollars):
    ledger.import_files(shared / "data" / corpus)
    assert sum(costs(ledger, "Trajectory")) == pytest.approx(dollars, rel=0.01)
    stored = [ledger.replay(run) for run in ledger.runs()]
    assert sum(run.tokens for run in stored) == tokens
    assert sum(run.parent_run is None for run in stored) == runs


@pytest.mark.parametrize(
    "model", ["claude-sonnet-4-5", "claude-opus-4-6", "gpt-5", "gemini-2.5-pro", "deepseek-chat"]
)
def test_a_call_costs_what_the_library_says(model):
    rng = random.Random(model)
    for _ in range(40):
        kinds = {kind: rng.choice([0, 900, 150_000]) for kind in TOKEN_KINDS}
        hour = rng.choice([0, kinds["cache_write_tokens"] // 3])
        usage = Usage(**kinds, hour_cache_tokens=hour, steps_before=0)
        kinds |= {"input_tokens": usage.prompt_tokens, "cache_write_1h_tokens": hour}
        counts = genai_prices.Usage(**kinds)
        time = datetime(2026, 3, 1, rng.randrange(24), tzinfo=UTC)
        theirs = genai_prices.calc_price(counts, model, genai_request_timestamp=time)
        assert price_of(usage, model, time, {}).total == pytest.approx(float(theirs.total_price))
