// A request as code to paste. The key comes from the environment, so it never reaches the clipboard.

import { prettyJson } from "../lib/json.js";

const PYTHON_CONSTANTS = { true: "True", false: "False", null: "None" };

const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// JSON is a Python literal but for three words. Strings are matched whole so that words inside them stay.
const pythonLiteral = (value) =>
  JSON.stringify(value, null, 4).replace(
    /"(?:[^"\\]|\\.)*"|true|false|null/g,
    (token) => PYTHON_CONSTANTS[token] ?? token,
  );

const curl = (url, body) => `curl -N ${shellQuoted(url)} \\
  -H "Authorization: Bearer $TURNKEEP_API_KEY" \\
  -H 'Content-Type: application/json' \\
  -H 'Accept: text/event-stream' \\
  -d ${shellQuoted(prettyJson(body))}
`;

const python = (url, body) => `import json
import os

import requests

body = ${pythonLiteral(body)}
headers = {"Authorization": f"Bearer {os.environ['TURNKEEP_API_KEY']}", "Accept": "text/event-stream"}

with requests.post("${url}", json=body, headers=headers, stream=True) as reply:
    if not reply.ok:
        raise SystemExit(reply.text)
    for line in reply.iter_lines(chunk_size=None):
        if line.startswith(b"data:"):
            frame = json.loads(line[5:])
            if frame["type"] == "output_text.delta":
                print(frame["text"], end="", flush=True)
            elif frame["type"] == "invocation.result":
                print("\\n" + frame["result"]["invocation"]["status"])
`;

export const SNIPPETS = { curl, Python: python };
