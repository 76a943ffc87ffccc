// The whole backend: one route that gives the signed-in user a token.

const { TURNKEEP_API_KEY, TURNKEEP_MODEL = "anthropic/claude-sonnet-5" } = process.env;
const [provider, ...id] = TURNKEEP_MODEL.split("/");
export const url = process.env.TURNKEEP_URL ?? "http://127.0.0.1:8000";

export async function token(request, response) {
  const minted = await fetch(`${url}/v1/client-tokens`, {
    method: "POST",
    headers: { Authorization: `Bearer ${TURNKEEP_API_KEY}`, "Content-Type": "application/json" },
    body: JSON.stringify({
      agent_key: "web-chat",
      user_key: "visitor", // take this from your own sign-in
      spec: {
        model: { provider, id: id.join("/") },
        instructions: "Be brief, and write plain text. You can read a web page if the user allows it.",
        tools: [{ name: "nvoken_fetch", mode: "builtin", approval: "required" }],
        limits: { max_iterations: 10 },
      },
      approvable_tools: ["nvoken_fetch"],
    }),
  }).catch(() => Response.json({ message: `Nothing answers at ${url}.` }, { status: 502 }));
  response.writeHead(minted.status, { "Content-Type": "application/json" }).end(await minted.text());
}
