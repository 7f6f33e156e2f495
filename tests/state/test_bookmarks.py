from sqlalchemy import update

from memwarden.state.bookmarks import KEPT_FOR, Bookmarks
from memwarden.state.schema import bookmarks
from tests.support.state import connected


def test_bookmarks_are_one_users_and_old_ones_go(with_users, state_url):
    with_users()
    with connected(state_url) as db:
        hers, his = Bookmarks(db, "core", "alice"), Bookmarks(db, "core", "bob")
        hers.set({"old": "1", "moved": "1"})
        his.set({"old": "2"})
        db.execute(update(bookmarks).values(set_at=bookmarks.c.set_at - KEPT_FOR - 1))
        hers.set({"moved": "2", "new": "2"})
        hers.set({"moved": "3"})
        assert list(map(hers.get, ["old", "moved", "new"])) == [None, "3", "2"]
        assert Bookmarks(db, "other", "alice").get("new") is None
        hers.clear()
        assert (hers.get("new"), his.get("old")) == (None, "2")
