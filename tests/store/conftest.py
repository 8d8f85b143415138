import pytest

from tests.support.redis_topologies import Cluster, Sentinels


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def shared_sentinels(tmp_path_factory):
    with Sentinels(tmp_path_factory.mktemp("sentinels")) as sentinels:
        yield sentinels


@pytest.fixture
def cluster(shared_cluster):
    shared_cluster.flush()
    return shared_cluster


@pytest.fixture
def sentinels(shared_sentinels):
    shared_sentinels.flush()
    return shared_sentinels


@pytest.fixture
def cluster_url(cluster):
    return cluster.url


@pytest.fixture
def sentinels_url(sentinels):
    return sentinels.url
