import { type Chat, useChat } from "@ai-sdk/react";
import { convertFileListToFileUIParts, type FileUIPart, type UIMessage } from "ai";
import { type FormEvent, type KeyboardEvent, useState } from "react";

import { Part } from "./Part";

type Draft = { text: string; files: FileUIPart[]; messageId?: string };
const BLANK: Draft = { text: "", files: [] };

const draftOf = ({ id, parts }: UIMessage): Draft => ({
  text: parts.map((part) => (part.type === "text" ? part.text : "")).join(""),
  files: parts.filter((part) => part.type === "file"),
  messageId: id,
});

export function Conversation({ chat }: { chat: Chat<UIMessage> }) {
  const { messages, status, error, sendMessage, regenerate, stop, addToolApprovalResponse } = useChat({ chat });
  const [draft, setDraft] = useState(BLANK);
  const isBusy = status === "submitted" || status === "streaming";

  function send(event: FormEvent | KeyboardEvent) {
    event.preventDefault();
    if (!draft.text.trim() && !draft.files.length) return;
    sendMessage(draft);
    setDraft(BLANK);
  }

  async function attach(input: HTMLInputElement) {
    const files = await convertFileListToFileUIParts(input.files ?? undefined);
    setDraft((now) => ({ ...now, files: [...now.files, ...files] }));
    input.value = "";
  }

  return (
    <main>
      <div className="scroller">
        <div role="log" aria-busy={isBusy}>
          {!messages.length && <h1>What can I help with?</h1>}
          {messages.map((message) => (
            <article key={message.id} className={message.role}>
              <div className="parts">
                {message.parts.map((part, index) => (
                  <Part key={index} part={part} decide={addToolApprovalResponse} />
                ))}
              </div>
              <footer hidden={isBusy}>
                {(message.metadata as { ending?: string })?.ending}
                {message.role === "user" ? (
                  <button onClick={() => setDraft(draftOf(message))}>Edit</button>
                ) : (
                  <button onClick={() => regenerate({ messageId: message.id })}>Regenerate</button>
                )}
              </footer>
            </article>
          ))}
          {error && <p role="alert">{error.message}</p>}
        </div>
      </div>
      <form onSubmit={send}>
        {(draft.messageId || draft.files.length > 0) && (
          <header>
            {[draft.messageId && "Editing", ...draft.files.map((file) => file.filename ?? "image")]
              .filter(Boolean)
              .join(" · ")}
            <button type="button" onClick={() => setDraft(BLANK)}>
              Discard
            </button>
          </header>
        )}
        <label>
          Attach
          <input type="file" accept="image/*,application/pdf" multiple onChange={({ target }) => attach(target)} />
        </label>
        <textarea
          aria-label="Message"
          placeholder="Ask anything"
          autoFocus
          value={draft.text}
          onChange={({ target }) => setDraft({ ...draft, text: target.value })}
          onKeyDown={(event) => event.key === "Enter" && !event.shiftKey && !event.nativeEvent.isComposing && send(event)}
        />
        {isBusy && (
          <button type="button" onClick={stop}>
            Stop
          </button>
        )}
        <button className="primary">Send</button>
      </form>
    </main>
  );
}
