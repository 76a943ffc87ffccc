export interface Options {
  /** Of the turnkeep server, without `/v1`. */
  url: string;
  /** Asks your backend for a client token. Called at first, and whenever one has expired. */
  getToken: () => string | Promise<string>;
  /** For how long a request is retried while the server is away. A minute by default. */
  patienceMs?: number;
  fetch?: typeof fetch;
}

export interface ChatSummary {
  id: string;
  title: string | null;
  created_at: string;
  updated_at: string;
}

export class TurnkeepError extends Error {
  status: number;
  code: string;
  /** Such as `spend_cap_reached`. */
  reason?: string;
}

export class Turnkeep {
  constructor(options: Options);

  /** Loads a chat into the AI SDK's `Chat` class, for `useChat({ chat })`, and follows its live answer. */
  open<Chat, Init extends object>(
    Chat: new (init: Init) => Chat,
    init: { id: string } & Omit<NoInfer<Init>, "id" | "messages" | "transport">,
  ): Promise<Chat>;

  /** Makes an AG-UI `HttpAgent` for a chat. A run with no new message loads it. */
  agent<Agent, Config extends object>(
    HttpAgent: new (config: Config) => Agent,
    config: { threadId: string } & Omit<NoInfer<Config>, "threadId" | "url" | "fetch">,
  ): Agent;

  /** The user's chats, newest first. */
  chats(cursor?: string): Promise<{ items: ChatSummary[]; has_more: boolean; next_cursor: string | null }>;

  /** A chat's `UIMessage`s. If it is long, `next_cursor` gives those before. */
  messages<Message = unknown>(id: string, cursor?: string): Promise<{ messages: Message[]; next_cursor?: string }>;

  stop(id: string): Promise<void>;

  delete(id: string): Promise<void>;
}
