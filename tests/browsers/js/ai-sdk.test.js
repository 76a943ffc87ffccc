import assert from "node:assert/strict";
import { describe, test } from "node:test";

import { Turnkeep, calling, fragile, person, pixels, plain, script, until, url } from "./support.js";

const SEARCH = [
  { type: "server_tool_use", id: "srvtoolu_1", name: "web_search", input: { query: "tides" } },
  { type: "web_search_tool_result", tool_use_id: "srvtoolu_1", content: [] },
];
const CITATION = { type: "web_search_result_location", url: "https://example.com/", title: "T", cited_text: "c" };
const HELD = { say: "one two three", gate: true };

const textOf = (message) => message?.parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("");
const texts = (chat) => chat.messages.map(textOf);
const toolOf = (chat, name) => chat.messages.flatMap(({ parts }) => parts).find(({ type }) => type === `tool-${name}`);

for (const name of ["ai", "ai6"]) {
  const sdk = await import(name);

  /** As the SDK's classes for React and the rest hold their state. */
  class Chat extends sdk.AbstractChat {
    constructor({ messages = [], ...init }) {
      const state = { status: "ready", messages, snapshot: structuredClone };
      state.pushMessage = (message) => (state.messages = [...state.messages, structuredClone(message)]);
      state.replaceMessage = (index, message) => (state.messages = state.messages.with(index, structuredClone(message)));
      super({ ...init, state });
    }
  }

  async function open({ helped = true, user = person(), ...init } = {}) {
    const wire = fragile();
    const turnkeep = new Turnkeep({ url, getToken: user.getToken, fetch: wire.fetch });
    const ran = [];
    const onToolCall = ({ toolCall: { toolName: tool, toolCallId } }) => {
      ran.push(tool);
      chat.addToolOutput({ tool, toolCallId, output: { city: "Oslo" } });
    };
    const stock = async () => {
      const headers = { Authorization: `Bearer ${await user.getToken()}` };
      const transport = new sdk.DefaultChatTransport({ api: `${url}/v1/ui/ai-sdk`, headers });
      const sendAutomaticallyWhen = (state) =>
        sdk.lastAssistantMessageIsCompleteWithToolCalls(state) ||
        sdk.lastAssistantMessageIsCompleteWithApprovalResponses(state);
      const { messages } = await turnkeep.messages("c");
      const made = new Chat({ id: "c", messages, transport, onToolCall, sendAutomaticallyWhen, ...init });
      if (messages.length) made.resumeStream();
      return made;
    };
    const chat = await (helped ? turnkeep.open(Chat, { id: "c", onToolCall, ...init }) : stock());
    async function matches() {
      assert.ifError(chat.error);
      const { messages } = await turnkeep.messages("c");
      assert.deepEqual(plain(chat.messages), await sdk.validateUIMessages({ messages }).then(() => messages));
    }
    const says = (words) => until(() => texts(chat).at(-1) === words && chat.status === "ready");
    return { chat, user, wire, ran, turnkeep, matches, says };
  }

  for (const helped of [false, true]) {
    describe(`${name}, ${helped ? "with the helper" : "as it comes"}`, { concurrency: 4 }, () => {
      test("text, reasoning and sources", async () => {
        const { chat, matches } = await open({ helped });
        const step = { thinking: "Hm.", blocks: SEARCH, say: "High tide.", citations: [CITATION] };
        await chat.sendMessage({ text: script(step).text });
        const kinds = ["step-start", "reasoning", "text", "tool-web_search", "source-url"];
        assert.deepEqual(chat.lastMessage.parts.map(({ type }) => type), kinds);
        await matches();
      });

      test("the stream stays open for the server's tools, and the browser runs its own once", async () => {
        const { chat, user, ran, matches } = await open({ helped });
        const steps = [calling("lookup", "secret", "locate"), calling("locate"), { say: "Done." }];
        const asked = script(...steps);
        await Promise.all([chat.sendMessage(asked), user.serve("lookup", "shipped"), user.serve("secret", "HIDDEN")]);
        await until(() => textOf(chat.lastMessage) === "Done." && chat.status === "ready");
        assert.deepEqual([ran, toolOf(chat, "lookup").output], [["locate", "locate"], "shipped"]);
        assert.doesNotMatch(JSON.stringify(chat.messages), /HIDDEN|of-secret"\}/);
        assert.match(JSON.stringify((await asked.requests())[2].body), /Oslo/);
        await matches();
      });

      for (const approved of [true, false]) {
        test(`an approval that is ${approved ? "given" : "denied"} after a reload`, async () => {
          const before = await open({ helped });
          await before.chat.sendMessage(script({ ...calling("pay"), say: "May I? " }, { say: "So." }));
          await before.matches();
          const { chat, user, ran, matches, says } = await open({ helped, user: before.user });
          await chat.resumeStream();
          chat.addToolApprovalResponse({ id: toolOf(chat, "pay").approval.id, approved, reason: "Because." });
          if (approved) await user.serve("pay", "paid");
          await says("May I? So.");
          assert.deepEqual([toolOf(chat, "pay").state, ran], [approved ? "output-available" : "output-denied", []]);
          await matches();
        });
      }

      test("edit and regenerate, with a file", async () => {
        const first = await open({ helped });
        const file = { type: "file", mediaType: "image/png", url: `data:image/png;base64,${pixels}` };
        await first.chat.sendMessage({ text: "first", files: [file] });
        await first.chat.sendMessage({ text: "second" });
        const { chat } = await open({ helped, user: first.user });
        const [{ id, parts }, answer] = chat.messages;
        assert.equal(Buffer.from(await (await fetch(parts[0].url)).arrayBuffer()).toString("base64"), pixels);
        const edit = script({ say: "Edited." });
        await chat.sendMessage({ text: edit.text, files: [parts[0]], messageId: id });
        await chat.regenerate();
        await chat.regenerate();
        const sent = (await edit.requests()).map(({ body }) => JSON.stringify(body));
        assert.deepEqual(sent.map((body) => body.includes(pixels) && !body.includes("second")), [true, true, true]);
        assert.ok(texts(chat).length === 2 && chat.lastMessage.id !== answer.id);
        await chat.sendMessage({ text: "third" });
        assert.deepEqual(texts(chat), (await first.turnkeep.messages("c")).messages.map(textOf));
        assert.ifError(chat.error);
      });

      test("a second message waits for the first answer", async () => {
        const { chat, matches } = await open({ helped });
        const held = script(HELD);
        const first = chat.sendMessage(held);
        await until(() => texts(chat)[1] === "one");
        const second = chat.sendMessage(script({ say: "Next." }));
        await until(() => chat.messages.length === 4);
        await Promise.all([held.open(), first, second]);
        assert.deepEqual([texts(chat)[1], texts(chat)[3]], ["one two three", "Next."]);
        await matches();
      });

      test("a reload in mid-sentence runs no tool again", async () => {
        const before = await open({ helped });
        const held = script(calling("locate"), HELD);
        before.chat.sendMessage(held);
        await until(() => texts(before.chat)[1] === "one");
        const { chat, ran, matches, says } = await open({ helped, user: before.user });
        await until(() => texts(chat)[1] === "one");
        await held.open();
        await says("one two three");
        assert.deepEqual(ran, []);
        await matches();
      });

      test("a failure is an error, in none of the provider's words", async () => {
        const { chat } = await open({ helped });
        await chat.sendMessage(script({ fail: [400] }));
        assert.equal(chat.error.message, "The answer failed (provider_error).");
      });
    });
  }

  describe(`${name}, only with the helper`, { concurrency: 4 }, () => {
    test("a retried model call says nothing twice", async () => {
      const endings = [];
      const { chat, matches } = await open({ onFinish: ({ message }) => endings.push(textOf(message)) });
      await chat.sendMessage(script({ thinking: "Hm.", say: "one two", gap_ms: 150, fail: ["cut", "cut"] }));
      assert.deepEqual([texts(chat)[1], endings], ["one two", ["one two"]]);
      await matches();
    });

    test("a broken connection loses nothing, with a message queued", async () => {
      const { chat, wire, matches, says } = await open();
      const held = script(calling("locate"), HELD);
      chat.sendMessage(held);
      await until(() => texts(chat)[1] === "one");
      chat.sendMessage(script({ say: "Next." }));
      await until(() => chat.messages.length === 4);
      wire.cut();
      await held.open();
      await says("Next.");
      await until(() => texts(chat)[1] === "one two three");
      await matches();
    });

    test("a reload follows the queue too", async () => {
      const before = await open();
      const held = script(HELD);
      before.chat.sendMessage(held);
      await until(() => texts(before.chat)[1] === "one");
      before.chat.sendMessage(script({ say: "Next." }));
      await until(() => before.chat.messages.length === 4);
      const { matches, says } = await open({ user: before.user });
      await held.open();
      await says("Next.");
      await matches();
    });

    test("stop keeps the text, hangs up and empties the queue", async () => {
      const { chat, matches } = await open();
      const held = script(HELD);
      chat.sendMessage(held);
      await until(() => texts(chat)[1] === "one");
      chat.sendMessage({ text: "queued" });
      await until(() => chat.messages.length === 4);
      await chat.stop();
      assert.deepEqual([texts(chat).slice(1), chat.lastMessage.metadata], [["one"], { ending: "stopped" }]);
      await until(async () => (await held.requests())[0].hung_up_at);
      await matches();
    });

    test("an approval is answered with a message queued behind it", async () => {
      const { chat, matches, says } = await open();
      const held = script({ ...calling("pay"), ...HELD }, { say: "!" });
      chat.sendMessage(held);
      await until(() => texts(chat)[1] === "one");
      chat.sendMessage(script({ say: "Next." }));
      await until(() => chat.messages.length === 4);
      await held.open();
      await until(() => toolOf(chat, "pay")?.approval && chat.status === "ready");
      chat.addToolApprovalResponse({ id: toolOf(chat, "pay").approval.id, approved: false });
      await says("Next.");
      await until(() => texts(chat)[1] === "one two three!");
      await matches();
    });

    test("writing on in place of an approval ends its turn", async () => {
      const { chat, matches } = await open();
      await chat.sendMessage(script(calling("pay")));
      await chat.sendMessage(script({ say: "Fine." }));
      assert.deepEqual([toolOf(chat, "pay").state, texts(chat).at(-1)], ["output-error", "Fine."]);
      await matches();
    });

    test("an expired token is renewed, and history is not sent again", async () => {
      const { getToken } = person();
      const tokens = [await getToken(), "tkc_expired"];
      const { chat, wire } = await open({ user: { getToken: () => tokens.pop() } });
      await chat.sendMessage({ text: "first" });
      await chat.sendMessage({ text: "second" });
      assert.deepEqual([texts(chat).length, wire.bodies.at(-1).includes("first")], [4, false]);
    });
  });
}
