"""A page as a test reads it, without a browser."""

import re
from html.parser import HTMLParser
from urllib.parse import urljoin


class Page(HTMLParser):
    """`anchors` are its links, each as its text and its whole URL."""

    def __init__(self, server, url, status=200, **params):
        super().__init__()
        self.elements, self.text, self.anchors, self._linking = [], "", [], False
        response = server.get(url, params=params or None, headers={"Accept": "text/html"})
        assert response.status_code == status, (url, response.text)
        self.url, self.html = str(response.url), response.text
        self.feed(response.text)
        self.text = " ".join(self.text.split())
        self.links = [link for _, link in self.anchors]

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "a":
            self._linking = True
            self.anchors.append(["", urljoin(self.url, dict(attributes)["href"])])

    def handle_endtag(self, tag):
        self._linking &= tag != "a"

    def handle_data(self, data):
        self.text += data
        if self._linking:
            self.anchors[-1][0] += data

    def link(self, words):
        return next(url for text, url in self.anchors if words in text)

    def listed(self, kind):
        return [link for link in self.links if re.search(f"/{kind}/[0-9a-f]+$", link)]

    def steps(self):
        """The paths of the steps that it opens in their runs."""
        found = (re.search(r"(/run/[0-9a-f]+)\?step=(\d+)#step-\2$", link) for link in self.links)
        return [f"{each[1]}/step/{each[2]}" for each in found if each]


def path(stored, iri):
    return "/" + iri.removeprefix(stored.base)
