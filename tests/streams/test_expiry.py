from tests.support.readings import Feed, calm
from tests.support.server import history, in_process, incidents, wait_for


def test_a_dead_entity_expires_and_can_come_back(store_url):
    with in_process(store_url) as api:
        feed = Feed(api, config={"expire_after": "1s"})
        feed.send([*calm(50), 80], host="dead")
        wait_for(lambda: feed.send(calm(1), host="live") and feed.show()["entities"] == 1)
        (first,) = incidents(api, "web")
        assert (first["ending"], feed.show()["open_incidents"]) == ("stale", 0)
        assert {point["labels"]["host"] for point in history(api, "web")} == {"live"}
        api.patch(feed.url, json={"expire_after": None}).raise_for_status()
    with in_process(store_url) as api:
        feed.http = api
        assert feed.send([*calm(50), 80], host="dead")[-1]["seq"] == 50
        assert len({incident["id"] for incident in incidents(api, "web")}) == 2
