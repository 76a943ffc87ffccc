"""A scripted model provider on loopback, for the tests and the benchmarks: `python -m tests.provider PORT`.

It speaks Anthropic Messages, OpenAI Responses, Chat Completions and Gemini, and refuses what those services are
known to refuse: unknown members, schema forms, names, too many images, unpaired calls, altered signatures. Its Chat
Completions is as strict as the strictest server, in every respect at once.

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
    events    the whole stream, as JSON values or as the text of their data; or `file`, the path of one
    refuse    [pattern, status, body]: the answer to any request that the pattern is found in
    fail      for each attempt: an HTTP status, [status, message], {"status", "body", "headers"}, "cut", "reset",
              "overloaded" or "stall"

A tool's `input` may be a string, which is sent as it is. A script may also have these members:

    window    the most tokens that a request may have, at four bytes each
    numbered  each reply reports, as its output tokens, its place in the log, from 1
    summary   the step for a request that offers no tools. The others then take the steps in the order they come.

GET /_log/TAG returns the requests seen under a tag.
"""
