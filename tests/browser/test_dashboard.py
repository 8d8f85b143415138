"""The dashboard in a real browser, behind a proxy with a path prefix."""

import re
import time

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.browser import watched_page
from tests.support.server import incidents, post, results

pytestmark = pytest.mark.stack

MARKUP = "<img src=x onerror=alert(1)>"


def readings(count, spikes=(), **labels):
    random, start = np.random.default_rng(0), int(time.time()) - 10 * count
    values = random.normal([50, 20], 1, (count, 2))
    for at, size in dict(spikes).items():
        values[at, 0] += size
    return [
        {"time": start + 10 * at, "cpu": cpu, "mem": mem, **labels} for at, (cpu, mem) in enumerate(values.tolist())
    ]


def heading(page):
    return page.get_by_role("heading", level=1)


def has_ink(plot, colour):
    """Whether its canvas has a pixel of the theme's colour of this name."""
    return plot.locator("canvas").evaluate(
        """(canvas, name) => {
          const hex = getComputedStyle(canvas).getPropertyValue(`--${name}`);
          const wanted = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
          const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
          const matches = (at) => data[at + 3] > 200 && wanted.every((it, part) => Math.abs(data[at + part] - it) < 4);
          return data.some((_, at) => at % 4 === 0 && matches(at));
        }""",
        colour,
    )


def test_the_overview_goes_from_empty_to_an_incident_by_itself(server, page, http):
    page.goto(server.page_url)
    expect(page.locator("pre")).to_contain_text(f"curl {server.page_url}v1/streams/web/points")
    expect(page.locator("#live")).to_have_text("Live")
    results(
        post(
            http, "web", readings(40, host="young") + readings(300, host="calm") + readings(300, {299: 30}, host="hot")
        )
    )
    expect(heading(page)).to_have_text("1 open incident")
    expect(page.locator(".urgent .row")).to_contain_text(re.compile("cpu is .*web · host=hot.*Still going"))
    rows = page.locator(".stack .row")
    expect(rows).to_have_text([re.compile(it) for it in ("host=hot", "host=calm", "host=young.*Warming up, 40 of 100")])
    expect(rows.first.locator("canvas")).to_be_visible()
    page.get_by_role("searchbox").fill("web CALM")
    expect(rows).to_have_text([re.compile("host=calm")])
    page.get_by_role("searchbox").fill("nowhere")
    expect(page.get_by_text("Nothing matches.")).to_be_visible()


def test_it_says_when_it_has_lost_the_service_and_recovers(server, browser):
    with watched_page(browser) as page:
        page.goto(server.page_url)
        expect(page.locator("#live")).to_have_text("Live")
        server.stop()
        expect(page.get_by_role("alert")).to_contain_text("What you see is from")
        server.start()
        expect(page.locator("#live")).to_have_text("Live")
        expect(page.get_by_role("alert")).to_be_hidden()
        assert all(re.search("502|net::ERR", complaint) for complaint in page.complaints)


def test_a_stream_shows_its_features_and_zooms(server, page, http):
    results(post(http, "web", readings(3000, {2000: 30})))
    page.goto(f"{server.page_url}#/streams/web")
    expect(page.locator("figcaption b")).to_have_text(["cpu", "mem", "Severity"])
    cpu, mem = (page.get_by_role("img", name=name) for name in ("cpu: 1 outliers", "mem: 0 outliers"))
    assert (has_ink(cpu, "bad"), has_ink(mem, "bad")) == (True, False)
    page.get_by_role("button", name="Zoom in").press("Enter")
    expect(page.locator(".tools")).to_contain_text("1,502 points")
    page.get_by_role("button", name="Show all").click()
    expect(page.locator(".tools")).to_contain_text("3,000 points")
    area = cpu.locator(".u-over").bounding_box()
    page.mouse.move(area["x"] + 0.6 * area["width"], area["y"] + 50)
    page.mouse.down()
    page.mouse.move(area["x"] + 0.7 * area["width"], area["y"] + 50, steps=4)
    page.mouse.up()
    expect(page.locator(".tools")).to_contain_text(re.compile(r"^(29|30|31)\d points"))
    expect(cpu).to_be_visible()


def test_an_entity_is_not_mixed_up_with_those_that_have_more_labels(server, page, http):
    results(post(http, "web", readings(200) + readings(300, {299: 30}, host="a")))
    page.goto(server.page_url)
    page.locator(".stack .row").last.click()
    expect(page.locator(".tools")).to_contain_text("200 points")
    expect(page.get_by_text("None so far.")).to_be_visible()


def test_records_get_a_plane_and_a_ranking(server, page, http):
    rows = np.random.default_rng(0).normal(size=(400, 3))
    rows[250, 1] = 30
    http.put("/v1/streams/pay", json={"kind": "records"})
    results(post(http, "pay", [{"id": f"p{at}", "a": a, "b": b, "c": c} for at, (a, b, c) in enumerate(rows.tolist())]))
    page.goto(f"{server.page_url}#/streams/pay")
    expect(page.locator(".pair tbody tr").first).to_contain_text("p250")
    assert has_ink(page.get_by_role("img", name="First principal component"), "bad")


def test_an_incident_explains_itself_takes_feedback_and_outlives_its_points(server, page, http):
    http.put("/v1/streams/web", json={"window": {"size": 200}, "history": {"size": 300}})
    points = readings(1000, {299: 30}, host="a")
    results(post(http, "web", points[:300]))
    page.goto(server.page_url)
    page.locator(".urgent .row").press("Enter")
    expect(heading(page)).to_contain_text(re.compile("cpu is .*Still going"))
    expect(page.locator("section", has_text="The features to blame").locator("tbody tr").first).to_contain_text("cpu")
    expect(page.locator("section", has_text="nearest normal").locator("tbody tr")).to_have_count(4)
    page.get_by_role("button", name="Mute for an hour").click()
    page.get_by_role("button", name="Lift the mute").click()
    expect(page.get_by_text("The mute is lifted.")).to_be_visible()
    page.get_by_role("button", name="This was normal").dblclick()
    expect(heading(page)).to_contain_text("Over")
    assert incidents(http, "web")[0]["feedback"] == "normal"
    results(post(http, "web", points[300:]))
    page.reload()
    assert has_ink(page.get_by_role("img", name="cpu: 1 outliers"), "bad")


def test_tuning_shows_what_would_have_been_and_applies_it(server, page, http):
    results(post(http, "web", readings(1500, {700: 8, 1200: 60})))
    page.goto(f"{server.page_url}#/streams/web")
    for _ in range(8):
        page.get_by_label("Sensitivity").press("ArrowLeft")
    expect(page.locator(".outcome")).to_contain_text(re.compile("been 1 incident, against 2.*Would not open"))
    assert http.get("/v1/streams/web").json()["config"]["alerting"]["sensitivity"] == 1
    with page.expect_response(lambda reply: "knn" in (reply.request.post_data or "")):
        page.get_by_label("Detector").select_option("knn")
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_text("Applied.")).to_be_visible()
    config = http.get("/v1/streams/web").json()["config"]
    assert (config["alerting"]["sensitivity"], config["detector"]["name"]) == (0.25, "knn")


def drop(page, name, text):
    carried = page.evaluate_handle(
        "([name, text]) => { const it = new DataTransfer(); it.items.add(new File([text], name)); return it; }",
        [name, text],
    )
    page.dispatch_event("main", "drop", {"dataTransfer": carried})


def test_a_dropped_file_gets_the_same_pictures_and_nothing_is_stored(server, page, http):
    events = http.get("/v1/events", params={"after": "now"}).json()["next"]
    page.goto(server.page_url)
    expect(heading(page)).to_have_text("No streams yet")
    lines = [f"{it['time']};{it['cpu']:.3f};{it['mem']:.3f}" for it in readings(600, {400: 30})]
    drop(page, f"{MARKUP}.csv", "\r\n".join([f"\N{BYTE ORDER MARK}time;{MARKUP};mem", *lines]))
    expect(heading(page)).to_have_text(f"{MARKUP}.csv")
    expect(page.get_by_text("1 incident in 600 rows")).to_be_visible()
    expect(page.locator("figcaption b")).to_have_text([MARKUP, "mem", "Severity"])
    page.locator("button.row").click()
    expect(page.get_by_text("The features to blame")).to_be_visible()
    page.get_by_label("Rows are").select_option("records")
    expect(page.locator(".pair tbody tr").first).to_contain_text("400")
    assert page.locator("main img").count() == 0
    assert http.get("/v1/streams").json()["streams"] == []
    assert http.get("/v1/events", params={"after": events}).json()["events"] == []


def test_a_bad_file_gets_the_reason(server, browser):
    with watched_page(browser) as page:
        page.goto(f"{server.page_url}#/file")
        page.locator("input[type=file]").set_input_files(
            {"name": "a.csv", "mimeType": "text/csv", "buffer": b"x\n1\n2\nten\n"}
        )
        expect(page.locator("main").get_by_role("alert")).to_contain_text("'ten'")


def test_markup_is_text_on_every_page(server, page, http):
    points = [{**it, f"<b>{MARKUP}": it["cpu"]} for it in readings(300, {299: 30}, **{"<i>": f"{MARKUP}&x=#?"})]
    results(post(http, MARKUP, points))
    policy = page.goto(server.page_url).headers["content-security-policy"]
    assert "default-src 'none'; script-src 'self'" in policy
    assert "unsafe" not in policy
    for link in (".urgent .row", ".crumbs a >> nth=1", "section .row"):
        expect(page.locator("main")).to_contain_text(f"<i>={MARKUP}&x=#?")
        assert page.locator("main img, main i").count() == 0
        page.locator(link).first.click()


def test_it_fits_a_phone_and_has_two_themes(server, browser, http):
    results(post(http, "web", readings(300, {299: 30}, host="a-rather-long-name.in.a-rather-long-domain.example")))
    (incident,) = incidents(http, "web")
    with watched_page(browser, viewport={"width": 360, "height": 740}, color_scheme="dark", has_touch=True) as page:
        for place in ("", "#/streams/web", f"#/streams/web/incidents/{incident['id']}"):
            page.goto(server.page_url + place)
            expect(page.locator("canvas").first).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
        expect(page.locator("body")).to_have_css("background-color", "rgb(16, 19, 24)")
        page.get_by_role("button", name="light and dark").tap()
        page.reload()
        expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")
        assert page.complaints == []
