"""Keys and other sites, in a real browser. Each name under .example leads to loopback."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import watched_page
from tests.support.receiver import Recorder
from tests.support.server import Server, post, results, wait_for

pytestmark = pytest.mark.stack

CALM = [{"x": 20 + at % 5} for at in range(300)]
FORM_POST = """(address) => {
  const form = document.createElement("form");
  Object.assign(form, { action: address, method: "POST", enctype: "text/plain" });
  form.append(Object.assign(document.createElement("input"), { name: "cpu usage", value: "1" }));
  document.body.append(form);
  form.submit();
}"""


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder, env = tmp_path_factory.mktemp("guarded"), {"ALOOF_API_KEYS": "all-key,reader-key:read"}
    with Server(f"sqlite:///{folder / 'aloof.db'}", folder, env=env, key="all-key") as server:
        yield server


def enter(page, key):
    page.get_by_label("API key").fill(key)
    page.get_by_role("button", name="Open").click()


def post_from_another_site(page, url):
    """Gives the status. The other site's page is only an error page of its server."""
    with Recorder() as other:
        page.goto(other.url.replace("127.0.0.1", "other.example"))
        with page.expect_navigation() as posted:
            page.evaluate(FORM_POST, f"{url}/api/v2/write")
    return posted.value.status


def test_the_dashboard_asks_for_a_key_and_follows_events_with_it(browser, guarded):
    results(post(guarded.http, "web", CALM))
    with watched_page(browser) as page:
        addresses = []
        page.on("request", lambda request: addresses.append(request.url))
        page.goto(f"{guarded.url}/#/streams/web")
        enter(page, "wrong-key")
        expect(page.get_by_role("alert")).to_have_text("The service does not know that key.")
        enter(page, "reader-key")
        expect(page.get_by_role("heading", level=1)).to_contain_text("web")
        expect(page.locator("#live")).to_have_text("Live")
        page.evaluate(
            """async () => {
              const { readEvents } = await import("./dashboard/api.js");
              window.heard = [];
              await new Promise((opened) => readEvents(undefined, opened, (event) => heard.push(event.type)));
            }"""
        )
        assert results(post(guarded.http, "web", {"x": 95}))[0]["alert"]
        wait_for(lambda: sorted(page.evaluate("heard")) == ["aloof.incident.opened", "aloof.outlier"])
        page.get_by_role("link", name="Overview").first.click()
        page.locator(".urgent .row").click()
        page.get_by_role("button", name="Mute").first.click()
        expect(page.get_by_role("alert")).to_contain_text("lacks the scope write")
        assert page.evaluate("localStorage.length") == 0
        page.get_by_role("button", name="Forget key").click()
        page.get_by_label("Remember").check()
        enter(page, "reader-key")
        expect(page.locator("#live")).to_have_text("Live")
        (tab := page.context.new_page()).goto(guarded.url)
        expect(tab.get_by_role("heading", level=1)).to_have_text("1 open incident")
        assert not [it for it in addresses if "-key" in it]
        assert not [it for it in page.complaints if "401" not in it and "403" not in it]


@pytest.mark.parametrize("name", ["127.0.0.1", "aloof.example"])
def test_the_docs_work_with_a_key_which_another_site_cannot_borrow(browser, guarded, name):
    url = guarded.url.replace("127.0.0.1", name)
    with watched_page(browser, http_credentials={"username": "", "password": "all-key"}) as page:
        page.goto(f"{url}/docs")
        page.get_by_text("List Streams").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table tbody .response-col_status")).to_have_text("200")
        assert post_from_another_site(page, url) == 403
    assert guarded.http.get("/v1/streams/influx").status_code == 404


@pytest.mark.parametrize("options", [(), ("--allow-anonymous",)])
def test_with_no_keys_another_site_can_only_link(browser, sqlite_url, tmp_path, options):
    with Server(sqlite_url, tmp_path, *options) as server, watched_page(browser) as page, Recorder() as other:
        assert post_from_another_site(page, server.url) == 403
        assert page.goto(f"http://other.example:{server.port}/v1/streams").status == 403
        assert page.evaluate("fetch('/v1/streams').then((reply) => reply.status)") == 403
        page.goto(other.url.replace("127.0.0.1", "other.example"))
        page.evaluate("(address) => { location = address }", server.url)
        expect(page.locator("#live")).to_have_text("Live")
        assert server.http.get("/v1/streams").json()["streams"] == []
