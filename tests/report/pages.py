"""Reading a written page without a browser."""

import base64
import json

import lxml.html
import numpy as np

from trader.report.run import write_report
from trader.service.review import load_reviewed


def report_on(folder):
    results, review = load_reviewed(folder, replay_frozen=False)
    return parse(write_report(results, folder, review).read_text("utf-8"))


def parse(html):
    return lxml.html.document_fromstring(html, parser=lxml.html.HTMLParser(huge_tree=True))


def text_of(page, element_id=None):
    """All that a reader sees in one section, or in the page's body."""
    element = page.get_element_by_id(element_id) if element_id else page.body
    return " ".join(" ".join(element.xpath(".//text()[not(ancestor::script)]")).split())


def charts_of(page):
    def unpack(value):
        return np.frombuffer(base64.b64decode(value["packed"])) if "packed" in value else value

    return json.loads(page.get_element_by_id("chart-data").text, object_hook=unpack)
