import { createAgent } from "./ag-ui.js";
import { openChat } from "./ai-sdk.js";
import { Api, unlessGone } from "./api.js";

export { TurnkeepError } from "./api.js";

export class Turnkeep {
  #api;

  constructor(options) {
    this.#api = new Api(options);
  }

  open(Chat, init) {
    return openChat(this.#api, Chat, init);
  }

  agent(HttpAgent, config) {
    return createAgent(this.#api, HttpAgent, config);
  }

  async chats(cursor) {
    return (await this.#api.request(["chats"], { query: { cursor } })).json();
  }

  messages(id, cursor) {
    return this.#api.messages(id, cursor);
  }

  stop(id) {
    return this.#api.stop(id);
  }

  async delete(id) {
    await this.#api.request(["chats", id], { method: "DELETE" }).catch(unlessGone);
  }
}
