"""A world model that asks a language model, at an OpenAI-compatible endpoint that the user names.

A reply is a number and a list of known triggers, and is kept only if it is exactly that. No free
text of the model's is stored or shown, so nothing that a run's text talks it into can travel.
"""

import math
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from aiobr_graph.model.errors import UnreadableError, UsageError
from aiobr_graph.model.projections import Branch, Forecast
from aiobr_graph.rdf.terms import AKU, PROV, Triple, iri, json_value
from aiobr_graph.rules.score.prompts import forecast_from, messages, reply_schema
from aiobr_graph.rules.score.triples import projection_triples
from aiobr_graph.text.names import mint

if TYPE_CHECKING:
    import httpx

KEY_VARIABLE = "AIOBR_LLM_API_KEY"
# A reasoning model's thoughts count towards it.
_MAX_TOKENS = 8192
_LONGEST_PAUSE_SECONDS = 30
_MAX_TRIGGERS = 40


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    url: str
    model: str
    timeout: float

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable:
            raise UsageError("the endpoint must be an http or https URL, such as https://host/v1")
        if parts.username or parts.password:
            raise UsageError(f"the endpoint must hold no credentials; set {KEY_VARIABLE}")
        if not (math.isfinite(self.timeout) and self.timeout > 0):
            raise UsageError(f"the time-out is {self.timeout}; it must be above 0 seconds")


class LlmModel:
    """`stored` has the earlier replies by their Projections' IRIs. New ones gather in `fresh`."""

    def __init__(
        self,
        endpoint: Endpoint,
        base: str,
        triggers: Sequence[str],
        stored: Mapping[str, Forecast],
    ) -> None:
        self.name = f"llm:{endpoint.model}"
        self.fresh: list[Triple] = []
        self._endpoint = endpoint
        self._base = base
        self._triggers = triggers[:_MAX_TRIGGERS]
        self._stored = stored
        self._refusals = 0

    def projection_id(self, branch: Branch) -> str:
        asked = (self._endpoint.url.rstrip("/"), self.name, branch.situation, branch.run)
        place = (str(len(branch.steps)), branch.alternative or "")
        return mint(self._base, "projection", *asked, *place)

    def project(self, branch: Branch) -> Forecast:
        name = self.projection_id(branch)
        if name in self._stored:
            return self._stored[name]
        triggers = sorted({*self._triggers, *filter(None, [branch.alternative])})
        try:
            forecast = forecast_from(self._ask(branch, triggers), branch, triggers)
        except UsageError as fault:
            return Forecast(note=f"reply refused: {fault}")
        self.fresh += projection_triples(
            name, branch.situation, branch.alternative, self.name, forecast
        )
        self.fresh.append((iri(name), AKU.projectedPath, json_value(forecast.path)))
        self.fresh.append((iri(name), PROV.wasDerivedFrom, iri(branch.run)))
        return forecast

    def __enter__(self) -> "LlmModel":
        import httpx

        # Not OpenAI's client, which sends what its own variables hold to any endpoint it is given.
        key = os.environ.get(KEY_VARIABLE, "").strip() or "none"
        if not (key.isascii() and key.isprintable()):
            raise UsageError(f"{KEY_VARIABLE} holds a character that a header cannot carry")
        self._client = httpx.Client(
            headers={"Authorization": f"Bearer {key}"},
            timeout=self._endpoint.timeout,
            follow_redirects=True,
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def _ask(self, branch: Branch, triggers: list[str]) -> object:
        schema = {"name": "forecast", "strict": True, "schema": reply_schema(triggers)}
        shaped = {"response_format": {"type": "json_schema", "json_schema": schema}}
        bounded = {**shaped, "max_completion_tokens": _MAX_TOKENS}
        # Reasoning models refuse a temperature, and some servers all but bare messages.
        options: list[dict[str, Any]] = [{**bounded, "temperature": 0}, bounded, shaped, {}]
        request = {"model": self._endpoint.model, "messages": messages(branch, triggers)}
        response = self._post(request | options[self._refusals])
        while response.status_code in (400, 422) and options[self._refusals]:
            self._refusals += 1
            response = self._post(request | options[self._refusals])
        url, status = self._endpoint.url, response.status_code
        if not response.is_success:
            hint = f"; is {KEY_VARIABLE} set?" if status in (401, 403) else ""
            raise UnreadableError(f"{url} refused with {status}: {response.text[:300]}{hint}")
        try:
            return response.json()["choices"][0]["message"].get("content")
        except (ValueError, LookupError, TypeError, AttributeError):
            raise UnreadableError(f"{url} did not answer with a chat completion") from None

    def _post(self, request: dict[str, Any], *, again: bool = True) -> "httpx.Response":
        import httpx

        url, pause = self._endpoint.url, ""
        parts = urlsplit(url)
        address = parts._replace(path=f"{parts.path.rstrip('/')}/chat/completions").geturl()
        try:
            response = self._client.post(address, json=request)
            if not (again and (response.status_code == 429 or response.is_server_error)):
                return response
            pause = response.headers.get("Retry-After", "")
        except httpx.TimeoutException:
            if not again:
                seconds = self._endpoint.timeout
                raise UnreadableError(f"{url} gave no reply in {seconds:g} s") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            if not again:
                raise UnreadableError(f"{url} cannot be reached: {error}") from None
        time.sleep(min(int(pause), _LONGEST_PAUSE_SECONDS) if pause.isdecimal() else 0.3)
        return self._post(request, again=False)
