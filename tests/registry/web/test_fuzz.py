"""No form gives a fault or hangs, whatever is typed into it."""

from hypothesis import given
from hypothesis import strategies as st

from tests.support import routes
from tests.support.fence import fence as fence
from tests.support.fuzzing import awkward_text, damaged, fuzz, no_hang, run_all
from tests.support.scene import scene as scene
from tests.support.scene import send


@st.composite
def with_one_field_damaged(draw, fields):
    name = draw(st.sampled_from(sorted(fields)))
    value = draw(damaged(fields[name]) | awkward_text)
    return fields | {name: value if isinstance(value, bytes) else value.encode(errors="replace").decode()}


def test_a_damaged_form_gives_no_fault(scene):
    def trial(call):
        @fuzz(2)
        @given(with_one_field_damaged(call.body))
        def post(fields):
            with no_hang():
                assert send(scene.clients["admin"], "POST", call.path, fields, as_form=True).status_code < 500

        return post

    run_all([trial(call) for call in routes.page_calls(scene) if call.body])
