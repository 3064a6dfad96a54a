"""Text that tries to be markup, and a report that has it in every field."""

from spanscore.analysis.reports.blocks import (
    Cell,
    Chart,
    Conclusion,
    Details,
    Figure,
    Finding,
    Findings,
    Heading,
    Link,
    Mark,
    Passage,
    Report,
    Scorecard,
    Table,
    Text,
)

HOSTILE = (
    "\"'></title></pre></svg></details><script>document.title='ran'</script>"
    "<img src=leak.png onerror=\"document.title='ran'\"><style>*{color:red}</style>"
    " ![a](leak.png) [b](leak.html) | `c` ``` **d** @octocat #12 {{ 7 * 7 }} ]]>"
    "\n\n# e\n\x1b[2J\x00\u202e\uffff"
)


def everywhere(text):
    link = Link("run", text, text)
    marks = {text: [Mark(text, 0.5, (0.2, 0.7))], "other": [Mark(text, 0.1)]}
    blocks = [
        Conclusion(text, "failed", [text]),
        Heading(text),
        Text(text),
        Text(text, warning=True),
        Scorecard([Figure(text, text, text)]),
        Table([text, "b"], [[Cell(text, "failed", -1, link), text]], [1], more=3),
        Findings([Finding(text, "error", text, text, link)]),
        *(Chart(kind, text, marks) for kind in ("intervals", "bars", "lines")),
        Passage(text, text),
    ]
    return Report(text, text, [*blocks, Details(text, blocks, "failed")], {"text": text})
