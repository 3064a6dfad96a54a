"""How texts are laid out, with no server."""

import json
from html import unescape

from spanscore.trace.records import Batch
from spanscore.trace.trace import Trace
from spanscore.web.rendering import _templates
from spanscore.web.traces.contents import span_sections
from spanscore.web.traces.markdown import rendered
from spanscore.web.traces.transcript import transcript_of
from tests.support import span
from tests.web.support import HOSTILE


def test_markdown_gives_layout_and_leaves_all_else_as_written():
    kept = "2*3*4 __init__ ![a](http://127.0.0.1:1/a.png) [b](javascript:1) C:\\_a"
    html = rendered(f"# Title\n**Bold** {kept} <b>&amp;\n\n|a|\n|-:|\n|1|")
    assert f'<p class="title">Title</p><p><strong>Bold</strong> {kept}' in html
    assert "&lt;b&gt;&amp;amp;" in html
    assert "<td>1</td>" in html
    assert rendered("Plain, with 2*3*4.") is None


def test_the_transcript_macro_keeps_every_digit_and_says_what_is_missing():
    asked = [{"role": "user", "parts": [{"type": "text", "content": f"Việt {HOSTILE}"}]}]
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.input.messages": json.dumps(asked)}
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.result": f'{{"id":{2**70}}}'}
    hidden = {"gen_ai.operation.name": "chat", "gen_ai.usage.output_tokens": 5}
    trace = Trace(Batch([span(1, None, agent), span(2, 1, tool), span(3, 1, hidden)]))
    html = str(_templates.get_template("traces/texts.html").module.transcript(transcript_of(trace)))
    assert "<img" not in html
    text = unescape(html)
    assert text.index(f"Việt {HOSTILE}") < text.index(f'"id": {2**70}') < text.index("Answer")
    assert "Not in the telemetry." in text.partition("Answer")[2]


def test_folding_a_long_turn_loses_no_message():
    roles = ["system", "user", "assistant", "user", *["assistant", "tool"] * 5]
    messages = [{"role": role, "content": f"m{at}"} for at, role in enumerate(roles)]
    said = {"input.value": json.dumps({"messages": messages}), "output.value": "Done."}
    trace = Trace(Batch([span(1, None, {"openinference.span.kind": "LLM", **said})]))
    sections = [one for one in span_sections(trace, trace.root) if not one.as_pairs]
    assert [(one.key, one.folded, len(one.entries)) for one in sections] == [
        ("system", False, 1),
        ("earlier", True, 7),
        ("prompt", False, 6),
        ("reply", False, 1),
    ]
    shown = [entry.text for one in sections for entry in one.entries]
    assert shown == [*(message["content"] for message in messages), "Done."]
