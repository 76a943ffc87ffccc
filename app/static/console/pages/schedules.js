// Schedules: when each fires next, and what came of the last time.

import { may, patch, send } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { NONE } from "../lib/format.js";
import { reload } from "../lib/route.js";
import { actions } from "../ui/actions.js";
import { closeButton, showDialog, showForm } from "../ui/dialogs.js";
import { listPage, TENANT_FILTER, USER_FILTER } from "../ui/list-page.js";
import { badge, button, codeBlock, idLink, time } from "../ui/parts.js";

function outcome({ last_outcome: last }) {
  if (!last) return NONE;
  const why = last.error?.message ?? [
    last.status === "skipped" && "Still live: ",
    idLink("invocations", last.invocation_id),
  ];
  return [badge(last.status), " ", time(last.fired_at), h("small", why)];
}

function controls(schedule, act) {
  const { schedule_key: key, tenant_key: tenant, paused, status } = schedule;
  const path = `/schedules/${encodeURIComponent(key)}`;
  const query = tenant ? { tenant_key: tenant } : { default_tenant: true };
  const show = () => showDialog(`The request of ${key}`, codeBlock(schedule.request), h("footer.row", closeButton()));
  const remove = () =>
    showForm(
      { title: `Delete ${key}?`, verb: "Delete", submit: () => send("DELETE", path, { query }) },
      h("p", "It fires no more. Its turns stay."),
    );
  const canPause = status === "active" || status === "paused";
  const writes = [
    canPause &&
      act.button(paused ? "Resume" : "Pause", () => patch(path, { paused: !paused }, query).then(reload), ".quiet"),
    button("Delete", remove, ".quiet"),
  ];
  return h("span.tools", button("Request", show, ".quiet"), may("create_invocation") && writes);
}

export function schedulesPage(route) {
  const act = actions();
  return listPage(route, {
    above: act.problem,
    filters: [TENANT_FILTER, USER_FILTER],
    columns: [
      { title: "Schedule", cell: (one) => one.schedule_key },
      {
        title: "Status",
        cell: (one) => [badge(one.status), one.status === "stopped" && h("small", "Its API key is no longer valid.")],
      },
      { title: "Tenant", cell: (one) => one.tenant_key ?? NONE },
      { title: "When", cell: (one) => (one.cron ? [h("code", one.cron), h("small", one.timezone)] : time(one.at)) },
      { title: "Next", cell: (one) => (one.next_at ? time(one.next_at) : NONE) },
      { title: "Last", cell: outcome },
      { title: "", cell: (one) => controls(one, act), isNumber: true },
    ],
    whenEmpty: ["No schedules yet", "A schedule runs a turn at set times. Make one with PUT /v1/schedules/{key}."],
  });
}
