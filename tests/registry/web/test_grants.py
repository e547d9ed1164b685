"""A package's folders and network access, on its review page."""

from tests.registry.checks import test_packages
from tests.registry.web.pages import visit
from tests.support.package_index import needs_bwrap
from tests.support.world import fresh

pytestmark = needs_bwrap
osv, index, approved = test_packages.osv, test_packages.index, test_packages.approved


def test_untouched_grants_follow_another_reviewer_and_edited_ones_stay(world, approved):
    world.approve(approved, grants={"folders": [{"path": "~", "write": True}], "network": True})
    page = visit(world.second_reviewer, approved)
    world.approve(approved, grants={"folders": [], "network": False})
    edited = page.send(do="refresh", **{"grants.folders": "~/mail"})
    assert (edited.fields["grants.folders"], "grants.network" in edited.fields) == (["~/mail"], False)
    assert page.send(do="approve").send(do="approve").status == 200
    approval = fresh(approved).approval
    assert (approval.reviewer.username, approval.grants) == ("ravi", {"folders": [], "network": False})
