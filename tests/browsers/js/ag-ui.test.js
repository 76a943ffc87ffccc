// An HttpAgent passes every event through the protocol's own verifier, and a run that it refuses is rejected.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { describe, test } from "node:test";

import { HttpAgent } from "@ag-ui/client";

import { Turnkeep, calling, fragile, person, pixels, plain, script, until, url } from "./support.js";

const HELD = { thinking: "Hm.", say: "one two three", gate: true };

async function open({ helped = true, user = person() } = {}) {
  const wire = fragile();
  const headers = { Authorization: `Bearer ${await user.getToken()}` };
  const stock = () => new HttpAgent({ url: `${url}/v1/ui/ag-ui`, headers, threadId: "c" });
  const turnkeep = new Turnkeep({ url, getToken: user.getToken, fetch: wire.fetch });
  const agent = helped ? turnkeep.agent(HttpAgent, { threadId: "c" }) : stock();
  async function run(parameters) {
    let last;
    await agent.runAgent(parameters, { onEvent: ({ event }) => void (last = event) });
    return last;
  }
  const send = (content, parameters) => {
    agent.addMessage({ id: randomUUID(), role: "user", content: content.text ?? content });
    return run(parameters);
  };
  const parsed = (messages) =>
    JSON.parse(JSON.stringify(plain(messages)), (name, value) => (name === "arguments" ? JSON.parse(value) : value));
  async function matches() {
    const fresh = stock();
    await fresh.runAgent();
    assert.deepEqual(parsed(agent.messages), parsed(fresh.messages));
  }
  return { agent, user, wire, run, send, matches, last: () => agent.messages.at(-1)?.content };
}

for (const helped of [false, true]) {
  describe(helped ? "with the helper" : "as it comes", { concurrency: 4 }, () => {
    test("a new thread is empty", async () => {
      const { agent, run } = await open({ helped });
      assert.deepEqual([(await run()).type, agent.messages], ["RUN_FINISHED", []]);
    });

    test("text, reasoning and the server's tools", async () => {
      const { agent, user, send, matches } = await open({ helped });
      const asked = script({ thinking: "Hm.", say: "Looking.", ...calling("lookup", "secret") }, { say: "Done." });
      await Promise.all([send(asked), user.serve("lookup", "shipped").then(() => user.serve("secret", "HIDDEN"))]);
      assert.deepEqual(agent.messages.slice(1).map(({ content }) => content), ["Hm.", "Looking.", "shipped", "", "Done."]);
      await matches();
    });

    test("a tool of the browser's", async () => {
      const { agent, run, send, matches, last } = await open({ helped });
      const asked = script(calling("locate"), { say: "Oslo it is." });
      const [toolCallId] = (await send(asked)).outcome.pendingToolCallIds;
      agent.addMessage({ id: randomUUID(), role: "tool", toolCallId, content: "Oslo" });
      await run();
      assert.deepEqual([last(), agent.messages.length], ["Oslo it is.", 4]);
      await matches();
    });

    for (const approved of [true, false]) {
      test(`an approval is an interrupt, ${approved ? "given" : "denied"} after a reload`, async () => {
        const before = await open({ helped });
        await before.send(script(calling("pay"), { say: "So." }));
        const { agent, user, run, matches, last } = await open({ helped, user: before.user });
        const [{ id }] = (await run()).outcome.interrupts;
        const resume = [{ interruptId: id, status: "resolved", payload: { approved } }];
        await Promise.all([run({ resume }), approved && user.serve("pay", "paid")]);
        assert.deepEqual([last(), "error" in agent.messages.at(-2)], ["So.", !approved]);
        await matches();
      });
    }

    test("a retried model call says nothing twice", async () => {
      const { send, matches, last } = await open({ helped });
      await send(script({ thinking: "Hm.", say: "one two", fail: ["cut", "cut"] }));
      assert.equal(last(), "one two");
      await matches();
    });

    test("edit and regenerate, with a file", async () => {
      const { agent, run, send, matches } = await open({ helped });
      await send([{ type: "image", source: { type: "data", value: pixels, mimeType: "image/png" } }]);
      await send("second");
      await run();
      const [first, edit] = [agent.messages[0], script({ say: "Edited." })];
      agent.setMessages([{ ...first, content: [...first.content, { type: "text", text: edit.text }] }]);
      await run();
      for (const forwardedProps of [{}, { regenerate: true }]) {
        agent.setMessages(agent.messages.slice(0, 1));
        await run({ forwardedProps });
      }
      const sent = (await edit.requests()).map(({ body }) => JSON.stringify(body).includes(pixels));
      assert.deepEqual([sent, agent.messages.length], [[true, true], 2]);
      await matches();
    });

    test("a reload in mid-sentence, and a second message", async () => {
      const before = await open({ helped });
      const held = script(HELD);
      const running = before.send(held);
      await until(() => before.last() === "one");
      const [reloaded, other] = [await open({ helped, user: before.user }), await open({ helped, user: before.user })];
      const runs = [running, reloaded.run(), other.send(script({ say: "Next." }))];
      await until(() => reloaded.last() === "one");
      await Promise.all([held.open(), ...runs]);
      assert.deepEqual([reloaded.last(), other.last()], ["one two three", "Next."]);
    });

    test("a failure is an error", async () => {
      const { code, message } = await (await open({ helped })).send(script({ fail: [400] }));
      assert.deepEqual([code, message], ["provider_error", "The answer failed (provider_error)."]);
    });
  });
}

describe("only with the helper", () => {
  test("a broken connection loses nothing", async () => {
    const { wire, send, matches, last } = await open();
    const held = script(HELD);
    const running = send(held);
    await until(() => last() === "one");
    wire.cut();
    await until(() => wire.bodies.length === 2);
    await held.open();
    assert.deepEqual([(await running).outcome.type, last()], ["success", "one two three"]);
    await matches();
  });

  test("stop keeps the text", async () => {
    const { agent, send, matches, last } = await open();
    const running = send(script(HELD));
    await until(() => last() === "one");
    agent.abortRun();
    assert.deepEqual([(await running).outcome.type, last()], ["cancelled", "one"]);
    await matches();
  });
});
