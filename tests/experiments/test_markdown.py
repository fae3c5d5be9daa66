import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from reference.experiments import markdown

PIECES = [*"\\`*_|~$[]()<>&!#;: a1", "<b>", "&amp;", "&#65;", "](x)", "<!--", "<ftp:x>", "\n\n# "]
texts = st.lists(st.sampled_from(PIECES), max_size=8).map(lambda parts: f"a{''.join(parts)}z")


def shown(source):
    """The kind and the content of everything that a reader of Markdown finds in its lines."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(source)
    return [(x.type, x.content) for token in tokens for x in token.children or ()]


@settings(max_examples=500)
@given(texts)
def test_any_text_stays_text_in_a_paragraph_and_in_a_table(text):
    line = " ".join(text.splitlines())
    assert shown(markdown.text(text)) == [("text", line)]
    header, plain, code = shown(markdown.table(["h"], [[text], [markdown.code(text)]]))
    assert (header, plain, code[1]) == (("text", "h"), ("text", line), line)


@pytest.mark.parametrize("text", ["learning_rate=0.001, betas=[0.9, 0.99]", "> 0.9 and < 1.1"])
def test_what_is_no_markup_is_left_as_it_is(text):
    assert markdown.text(text) == text
