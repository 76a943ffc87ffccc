// A request as code to paste. The key comes from the environment, so it never reaches the clipboard.

import { newKey } from "../lib/idempotency.js";
import { prettyJson } from "../lib/json.js";

const PYTHON_CONSTANTS = { true: "True", false: "False", null: "None" };

const shellQuoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

// JSON is a Python literal but for three words. Strings are matched whole so that words inside them stay.
const pythonLiteral = (value) =>
  JSON.stringify(value, null, 4).replace(
    /"(?:[^"\\]|\\.)*"|true|false|null/g,
    (token) => PYTHON_CONSTANTS[token] ?? token,
  );

const mayWait = ({ tools = [], mcp_servers: servers = [] }) =>
  [...tools, ...servers].some(({ mode, approval }) => mode === "host" || mode === "agent" || approval);

const WAITING_NOTE = "# The stream stays open while the turn waits for a tool's result or an approval.\n";

const curl = (
  origin,
  request,
) => `${mayWait(request.spec) ? WAITING_NOTE : ""}curl -sSN --fail-with-body ${shellQuoted(`${origin}/v1/invocations`)} \\
  -H "Authorization: Bearer $TURNKEEP_API_KEY" \\
  -H 'Content-Type: application/json' \\
  -H 'Accept: text/event-stream' \\
  -d ${shellQuoted(prettyJson({ idempotency_key: newKey(), ...request }))}
`;

const PLAIN_ANSWER = "answer = turn.answer()";
const ANSWER_WITH_TOOLS = `answer = None
while not answer:
    try:
        answer = turn.answer()
    except TurnWaiting as waiting:
        for call in waiting.approvals:  # ask a person here
            turn.deny(call.id, reason="Nobody was asked.")
        for call in waiting.calls:  # run call.name on call.input here
            turn.submit(call.id, "This tool has not been written yet.", is_error=True)`;

const python = (
  origin,
  { agent_key: agent, input, spec },
) => `from turnkeep_client import Client${mayWait(spec) ? ", TurnWaiting" : ""}

spec = ${pythonLiteral(spec)}

client = Client(${pythonLiteral(origin)})
admitted = client.create_invocation(${pythonLiteral(input)}, spec, agent_key=${pythonLiteral(agent)})
turn = client.attach(admitted.invocation_id)
${mayWait(spec) ? ANSWER_WITH_TOOLS : PLAIN_ANSWER}
print(${spec.structured_output ? "answer.invocation.structured_output" : "answer.text"})
`;

export const SNIPPETS = { curl, Python: python };
