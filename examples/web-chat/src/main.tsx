import { Chat } from "@ai-sdk/react";
import { generateId, type UIMessage } from "ai";
import { useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { type ChatSummary, Turnkeep } from "turnkeep-chat";

import { Conversation } from "./Conversation";
import "./style.css";

const turnkeep = new Turnkeep({
  url: import.meta.env.TURNKEEP_URL,
  async getToken() {
    const { token, message } = await (await fetch("/token", { method: "POST" })).json();
    return token ?? Promise.reject(new Error(message));
  },
});

function App() {
  const [id, setId] = useState(location.hash.slice(1) || generateId);
  const [chat, setChat] = useState<Chat<UIMessage>>();
  const [chats, setChats] = useState<ChatSummary[]>([]);
  const [problem, setProblem] = useState<Error>();

  const list = () => turnkeep.chats().then(({ items }) => setChats(items), setProblem);

  useEffect(() => {
    history.replaceState(null, "", `#${id}`);
    const opening = turnkeep.open(Chat<UIMessage>, { id, onFinish: list });
    opening.then(setChat, setProblem).then(list);
    return () => void opening.then((opened) => opened.dispose(), setProblem);
  }, [id]);

  async function remove(doomed: string) {
    await turnkeep.delete(doomed);
    if (doomed === id) setId(generateId());
    else list();
  }

  return (
    <>
      <nav aria-label="Chats">
        <button className="primary" onClick={() => setId(generateId())}>
          New chat
        </button>
        {chats.map((one) => (
          <div key={one.id} aria-current={one.id === id}>
            <button onClick={() => setId(one.id)}>{one.title ?? "A file"}</button>
            <button aria-label="Delete" onClick={() => remove(one.id)}>
              ×
            </button>
          </div>
        ))}
      </nav>
      {problem && !chat && <p role="alert">{problem.message}</p>}
      {chat?.id === id && <Conversation key={id} chat={chat} />}
    </>
  );
}

createRoot(document.getElementById("root")!).render(<App />);
