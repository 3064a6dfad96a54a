import pytest

from spanscore.web.settings.providers import destination


@pytest.mark.parametrize(
    ("model", "is_here"), [("mock", True), ("local/any", True), ("ollama/any", False)]
)
def test_only_a_model_in_this_process_is_said_to_have_no_address(model, is_here):
    assert destination(model).is_here == is_here
