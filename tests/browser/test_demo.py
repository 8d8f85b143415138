import pytest
from playwright.sync_api import expect

from tests.support.browser import watched_page
from tests.support.demo import Demo

pytestmark = pytest.mark.stack


def test_the_demo_shows_warm_streams_and_an_incident_within_a_minute(browser, tmp_path):
    with Demo(tmp_path) as demo, watched_page(browser) as page:
        page.goto(demo.url)
        for stream in ("web", "orders", "payments"):
            card = page.locator(".card", has=page.get_by_role("heading", name=stream, exact=True))
            expect(card.get_by_text("Normal", exact=True).first).to_be_visible()
        incident = page.locator(".urgent a.row", has_text="web-3")
        expect(incident).to_contain_text("above the expected", timeout=60_000)
        incident.click()
        expect(page.get_by_text("Is it over?")).to_be_visible()
        assert page.complaints == []
