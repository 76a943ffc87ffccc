// The inbox: tool calls that wait for a person's word.

import { approval } from "../conversation/calls.js";
import { get, withAgentKeys } from "../lib/api.js";
import { fill, h, keyedChildren } from "../lib/dom.js";
import { poll } from "../lib/polling.js";
import { badFilter, chosenFilters, filterForm, OWNER_FILTERS, pager } from "../ui/list-page.js";
import { idLink, pageHeader, time } from "../ui/parts.js";
import { emptyState } from "../ui/states.js";

const TURNS_SHOWN = 50;
const PAGES_SEARCHED = 5; // most waiting turns may be waiting for something else

async function search(filters, cursor, signal) {
  const turns = [];
  for (let pages = 0; pages < PAGES_SEARCHED && turns.length < TURNS_SHOWN; pages++) {
    const page = await get("/invocations", { ...filters, status: "waiting", cursor, limit: 200 }, signal);
    turns.push(...page.items.filter((turn) => turn.pending_approvals));
    cursor = page.next_cursor;
    if (!cursor) break;
  }
  return { turns: await withAgentKeys(turns), nextCursor: cursor };
}

export async function approvalsPage({ section, query, signal }) {
  const chosen = chosenFilters(OWNER_FILTERS, query);
  const header = [pageHeader("Approvals"), filterForm(section, OWNER_FILTERS, chosen)];
  const [list, footer] = [h("div.stack"), h("div")];
  const setCards = keyedChildren(list);
  let [looks, shownCursor] = [0, undefined];

  function cardsOf(turn) {
    const where = () =>
      h("span.muted.where", `${turn.agent_key}, since `, time(turn.updated_at), " ", idLink("invocations", turn.id));
    return turn.pending_approvals.map((call) => ({
      key: call.id,
      build: () => approval(turn.id, call, { where, after: look }),
    }));
  }

  async function look() {
    const number = ++looks;
    const { turns, nextCursor } = await search(chosen, query.cursor, signal);
    if (number < looks) return;
    const advice = nextCursor
      ? "There is none among these waiting turns. Go on to the next."
      : "A call to a tool that needs approval shows here as it is made.";
    setCards(
      turns.length
        ? turns.flatMap(cardsOf)
        : [{ key: advice, build: () => emptyState(section, "No approvals are waiting", advice) }],
    );
    if (nextCursor !== shownCursor) fill(footer, pager(section, chosen, query.cursor, (shownCursor = nextCursor)));
  }

  try {
    await look();
  } catch (error) {
    return h("div.page", header, badFilter(section, OWNER_FILTERS, error));
  }
  poll(signal, look);
  return h("div.page", header, list, footer);
}
