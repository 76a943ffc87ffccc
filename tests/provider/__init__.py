"""A scripted model provider on loopback, for the tests and the benchmarks: `python -m tests.provider PORT`.

It speaks Anthropic Messages, OpenAI Responses, Chat Completions and Gemini, and refuses the histories that those
services refuse: unpaired tool calls, empty text, altered or missing signatures.

The newest user text that holds `@@{json}` is the script: {"tag": "t1", "steps": [STEP, ...]}. A request is
answered by the step whose index is the number of assistant replies since that text; the last step repeats.
A step's members, all optional:

    say       literal text                deltas    that many deltas, each "<microseconds now> "
    gap_ms    pause between deltas        ttft_ms   pause before the first
    thinking  signed reasoning first      blocks    Anthropic blocks to send as they are
    tools     [{"name", "input"}]         cut_json  truncate the tools' JSON
    stop      Anthropic's stop reason     out       output tokens to report
    usage     other counts to report      gate      hold after the first delta until POST /_open/GATE
    citations on the text                 insist    call the tools even where they are not offered
    fail      for each attempt: an HTTP status, [status, message], "cut", "overloaded" or "stall"

GET /_log/TAG returns the requests seen under a tag.
"""
