"""The server's routes, without a socket."""

import shutil

import pytest
from colour_world import write_labels, write_still

import jaxdet
from jaxdet.jobs.serve import access_token
from jaxdet.serve import session
from jaxdet.serve.app import create_app
from jaxdet.serve.session import Session


def open_client(index, **settings):
    return create_app(Session(index), **settings).test_client()


@pytest.fixture
def client(index):
    return open_client(index)


def mark(client, concept, file, label, start=0, **request):
    return client.post("/api/marks", json={"concept": concept, "file": file, "start": start, "label": label}, **request)


def found(client, **query):
    return [hit["file"] for hit in client.get("/api/search", query_string=query).json["results"]]


def test_marks_teach_are_undone_and_reach_the_commands(client, index):
    assert mark(client, "mine", "stills/green0.png", "positive").json == {"concept": "mine", "previous": None}
    assert mark(client, "Mine", "stills/green1.png", "negative").json["concept"] == "mine"
    assert "stills/green1.png" not in found(client, concept="mine")
    assert found(client, concept="mine", review=1) == ["stills/green0.png", "stills/green1.png"]
    assert mark(client, "mine", "stills/green1.png", "positive").json["previous"] == "negative"
    assert all("green" in file for file in found(client, concept="mine", top=4))
    assert [hit.file for hit in jaxdet.search(index, concept="mine", top=4)] == found(client, concept="mine", top=4)
    for file in ("stills/green0.png", "stills/green1.png"):
        mark(client, "mine", file, None)
    assert client.get("/api/search").json["concepts"] == []


def test_a_mark_survives_a_death_before_its_concept_is_stored(client, index, monkeypatch):
    def die(*_):
        raise OSError("killed")

    monkeypatch.setattr(session, "reteach", die)
    assert mark(client, "mine", "stills/green0.png", "positive").status_code == 500
    assert "green" in jaxdet.search(index, concept="mine")[0].file


def test_exported_marks_bind_their_own_concept_only(client, index, tmp_path):
    untaught = shutil.copytree(index, tmp_path / "untaught")
    mark(client, "=a", "red then blue.mp4", "positive", start=4)
    mark(client, "b", "stills/red0.png", "positive")
    (tmp_path / "marks.csv").write_bytes(client.get("/marks.csv").data)
    assert "red then blue.mp4,'=a,positive,4.0,6.0,mark" in (tmp_path / "marks.csv").read_text()
    assert jaxdet.learn(untaught, tmp_path / "marks.csv") == [("=a", 1, 0), ("b", 1, 0)]


def test_the_page_follows_learn_and_index(client, index, footage, tmp_path):
    jaxdet.learn(index, write_labels(tmp_path / "a.csv", "stills/red0.png,a,positive", "stills/blue0.png,b,positive"))
    mark(client, "a", "stills/green0.png", "negative")
    assert jaxdet.learn(index) == [("a", 1, 2), ("b", 1, 1)]
    write_still(footage / "new.png")
    jaxdet.build_index(footage, index)
    assert "new.png" in found(client, concept="b")


def test_only_indexed_files_are_served(client, footage):
    write_still(footage / "private.png")
    for name in ("private.png", "../index/index.json", str(footage / "stills/red0.png"), "stills"):
        assert client.get("/media", query_string={"file": name}).status_code == 404
    assert client.get("/static/../session.py").status_code == 404
    part = client.get("/media", query_string={"file": "red then blue.mp4"}, headers={"Range": "bytes=4-7"})
    assert (part.status_code, part.data) == (206, b"ftyp")


def test_other_hosts_and_origins_are_refused(client, index):
    assert client.get("/", headers={"Host": "[::1]:8765"}).status_code == 200
    assert client.get("/api/search", headers={"Host": "other.example"}).status_code == 403
    for headers in ({"Origin": "http://localhost:1"}, {"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"}):
        assert mark(client, "a", "stills/red0.png", "positive", headers=headers).status_code == 403
    assert not (index / "marks.json").exists()


def test_other_addresses_need_a_token(index):
    assert access_token("127.0.0.1", None) is access_token("::1", None) is None
    assert len(token := access_token("0.0.0.0", None)) >= 32
    client = open_client(index, token=token)
    assert {client.get(path).status_code for path in ("/", "/marks.csv", "/static/page.js", "/?token=é")} == {401}
    assert client.get(f"/?token={token}&words=red").location == "./?words=red"
    assert client.get("/marks.csv").status_code == 200


def test_bad_requests_get_a_message(client):
    queries = ["top=x", "top=-1", "within=nan", "file=x", "image=0", "has=%3E", "file=stills/red0.png&start=1"]
    responses = [client.get(f"/api/search?{query}") for query in queries]
    responses += [
        client.post("/api/images", data=b"text"),
        client.post("/api/marks", json=[]),
        client.get("/thumbnail"),
    ]
    responses += [mark(client, " ", "stills/red0.png", "positive"), mark(client, "a", "stills/red0.png", "maybe")]
    assert all(response.status_code == 400 and response.json["error"] for response in responses)


def test_an_empty_index_says_what_to_do(colours, tmp_path):
    (tmp_path / "junk.mp4").write_text("junk")
    assert jaxdet.build_index(tmp_path, tmp_path / "index").problems
    assert "holds no shots yet" in open_client(tmp_path / "index").get("/api/search").json["error"]
